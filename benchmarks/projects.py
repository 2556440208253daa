"""Runs the suites of real sdists by `pinproof run pytest` with no flag, and by plain pytest at the same versions.

Give the names of projects from projects.toml to run only those. It exits 1 if any check disagrees.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pypi_simple
from uv import find_uv_bin

from pinproof.plan import index_settings

PROJECTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
# A plugin for the plain run. It only listens, and keeps what it hears in memory until the tests are over.
LISTENER = """
import json

outcomes, uncollected = {}, []

def pytest_collectreport(report):
    if not report.passed:
        outcomes[report.nodeid] = "skip" if report.skipped else "fail"
    if report.failed:
        uncollected.append(report.nodeid)

def pytest_runtest_logreport(report):
    if (report.when == "call" or not report.passed) and outcomes.get(report.nodeid) != "fail":
        skip = "xfail" if hasattr(report, "wasxfail") else "skip"
        outcomes[report.nodeid] = "pass" if report.passed else skip if report.skipped else "fail"

def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        with open(PATH, "w") as file:
            json.dump({"root": str(config.rootpath), "outcomes": outcomes, "uncollected": uncollected}, file)
"""


@dataclass
class Comparison:
    name: str
    # Why the project counts as not having run. It is empty if it ran.
    miss: str = ""
    # Each check's outcome under pinproof and under plain pytest. None stands for a check that one side lacks.
    checks: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)

    @property
    def disagreements(self) -> dict[str, tuple[str | None, str | None]]:
        return {name: pair for name, pair in self.checks.items() if pair[0] != pair[1]}


def download(name: str, folder: Path) -> Path:
    with pypi_simple.PyPISimple(index_settings.read(None).default.url or pypi_simple.PYPI_SIMPLE_ENDPOINT) as index:
        index.s.verify = os.environ.get("SSL_CERT_FILE") or True
        files = index.get_project_page(name).packages
        sdist = next(f for f in files if f.package_type == "sdist" and f.version == PROJECTS[name]["version"])
        index.download_package(sdist, folder / sdist.filename)
    return folder / sdist.filename


def unpack(sdist: Path, folder: Path) -> Path:
    shutil.unpack_archive(sdist, folder, filter="data")
    return next(folder.iterdir())


def compare(name: str, work: Path) -> Comparison:
    sdist, target = download(name, work), PROJECTS[name].get("target")
    words = [target] if target else []
    # Each side has a copy of its own, since the plain run builds and writes in its folder.
    ran = subprocess.run(
        [sys.executable, "-P", "-m", "pinproof", "run", target or "pytest", "--json"],
        cwd=unpack(sdist, work / "cell"),
        capture_output=True,
        text=True,
    )
    document = json.loads(ran.stdout)
    if "error" in document:
        return Comparison(name, document["error"])
    (result,) = document["results"]
    if not result["checks"]:
        return Comparison(name, f"{result['outcome']}: {result['reason']}")
    folder = unpack(sdist, work / "plain")
    plain = run_plainly(name, {**result["packages"], **result["overlay"]}, folder, words, work)
    if isinstance(plain, str):
        # A miss must not hide a pass that the plain run does not have.
        return Comparison(name, plain, {"(the suite)": ("pass", "fail")} if result["outcome"] == "pass" else {})
    # pinproof names a check from the target's folder, and pytest from its root.
    start = folder / (target or "")
    start = start.parent if start.is_file() else start
    theirs = {}
    for node, outcome in plain["outcomes"].items():
        file, separator, rest = node.partition("::")
        theirs[os.path.relpath(Path(plain["root"], file), start) + separator + rest] = outcome
    ours = {check["name"]: outcome_of(check) for check in result["checks"]}
    return Comparison(name, checks=paired(ours, theirs))


def run_plainly(name: str, versions: dict[str, str], folder: Path, words: list[str], work: Path) -> dict | str:
    """Run pytest in an ordinary environment, with the project as an editable install. A string says why it failed."""
    environment, heard = work / "venv", work / "heard.json"
    index = ["--default-index", url] if (url := index_settings.read(None).default.url) else []
    pins = [f"{package}=={version}" for package, version in versions.items() if package != name]
    subprocess.run([find_uv_bin(), "venv", "-q", "--no-project", "-p", sys.executable, environment], check=True)
    install = [find_uv_bin(), "pip", "install", "-q", "--no-config", "--no-deps", "--no-sources", "-p", environment]
    done = subprocess.run([*install, *index, *pins, "-e", folder], cwd=work, capture_output=True, text=True)
    if done.returncode:  # uv refuses some project files that pip accepts.
        subprocess.run([*install, *index, *pins], cwd=work, check=True)
        pip = [find_uv_bin(), "tool", "run", "-q", *index, "pip", "--python", environment, "install", "--no-deps"]
        done = subprocess.run([*pip, "-e", folder], cwd=work, capture_output=True, text=True)
    if done.returncode:
        return f"the plain install failed: {done.stderr.strip()[-300:]}"
    (site,) = environment.glob("lib/python*/site-packages")
    (site / "plain_listener.py").write_text(f"PATH = {str(heard)!r}\n{LISTENER}")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("PYTEST_", "PYTHON"))}
    variables = kept | {"PATH": f"{environment / 'bin'}:{os.environ['PATH']}", "VIRTUAL_ENV": str(environment)}
    command = [environment / "bin/pytest", "-p", "plain_listener", *words]
    done = subprocess.run(command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    plain = json.loads(heard.read_text()) if heard.exists() else None
    if done.returncode not in (0, 1) or not plain or plain["uncollected"] or "pass" not in plain["outcomes"].values():
        said = [line for line in (done.stdout + done.stderr).splitlines() if line.strip()]
        errors = [line for line in said if line.startswith("E  ")]
        return f"plain pytest cannot run it with those versions: {(errors or said or [''])[-1][:200]}"
    return plain


def outcome_of(check: dict) -> str:
    if check["outcome"] == "fail" and check["expected"]:
        return "xfail"
    return "skip" if check["outcome"] == "unsupported" else check["outcome"]


def paired(ours: dict[str, str], theirs: dict[str, str]) -> dict[str, tuple[str | None, str | None]]:
    """An id may hold the clock or an address. Those that only one side has are paired in order, by test function."""
    unmatched = defaultdict(list)
    for name in (name for name in theirs if name not in ours):
        unmatched[name.partition("[")[0]].append(name)
    pairs: dict[str, tuple[str | None, str | None]] = {}
    for name, outcome in ours.items():
        others = unmatched[name.partition("[")[0]]
        pairs[name] = outcome, theirs[name] if name in theirs else theirs[others.pop(0)] if others else None
    return pairs | {name: (None, theirs[name]) for names in unmatched.values() for name in names}


def show(comparison: Comparison, seconds: float) -> None:
    checks, wrong = comparison.checks, comparison.disagreements
    failing = sum(plain == "fail" for _, plain in checks.values())
    said = f"{len(checks) - len(wrong)} of {len(checks)} checks agree, and {failing} fail in the plain run"
    print(f"{comparison.name:22}{seconds:4.0f} s  {f'MISS: {comparison.miss}' if comparison.miss else said}")
    for name, (ours, plain) in list(wrong.items())[:10]:
        print(f"    {name}: {ours} under pinproof, {plain} in the plain run")
    sys.stdout.flush()


def main() -> int:
    names = sys.argv[1:] or list(PROJECTS)
    if unknown := [name for name in names if name not in PROJECTS]:
        sys.exit(f"projects.toml has no {unknown[0]}. Choose from: {', '.join(PROJECTS)}.")
    found = []
    for name in names:
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as work:
            found.append(compare(name, Path(work).resolve()))
        show(found[-1], time.monotonic() - began)
    total, wrong = (sum(len(getattr(each, part)) for each in found) for part in ("checks", "disagreements"))
    ran = sum(not each.miss for each in found)
    print(f"{ran} of {len(found)} projects ran with no flag. {total - wrong:,} of {total:,} checks agree.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
