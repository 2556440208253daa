"""Times pinproof beside a plain noxfile and tox-uv, on 24 Mario cells with the same locks and the same test.

Each tool has its downloads cached, writes bytecode, runs two cells at a time, and must reach the same
verdict in every cell. Needs about 12 GB of disk and, on two cores, a quarter of an hour.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pinproof.base.own_code import CELL_PACKAGE
from pinproof.plan import project
from pinproof.system.cache import Cache, disk_usage

MANIFEST = """
dependencies = ["torch", "torchrl", "tensordict", "numpy"]
preload = ["torch", "torch._dynamo"]
[[matrix]]
[matrix.pins]
torch = "2.7.1"
torchrl = ["0.6.0", "0.7.0", "0.7.1", "0.7.2"]
tensordict = ["0.7.0", "0.7.1", "0.7.2", "0.8.3", "0.9.1", "0.10.0"]
"""
NOXFILE = """
import nox

@nox.session(venv_backend="uv", allow_parallel=True)
@nox.parametrize("cell", [nox.param(cell, id=cell) for cell in {cells!r}])
def test(session, cell):
    session.install("-r", f"peer-locks/{{cell}}.txt")
    session.run("pytest", "-q", "-p", "no:cacheprovider", "scenarios/mario", f"--junitxml=junit/{{cell}}.xml")
"""
TOX_INI = """
[tox]
env_list = {cells}
[testenv]
skip_install = true
pass_env = PYTHONPATH, *_NUM_THREADS
deps = -r peer-locks/{{env_name}}.txt
commands = pytest -q -p no:cacheprovider scenarios/mario --junitxml=junit/{{env_name}}.xml
"""
STAGES = ("first run", "after an edit", "nothing changed")


@dataclass(frozen=True)
class Timed:
    seconds: float
    # Of the tool's own process; pinproof's cells are not its children.
    megabytes: float


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.test = folder / "scenarios/mario/test_mario.py"
        self.env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        self.env |= {"PINPROOF_CACHE_DIR": str(folder / "cache"), "UV_CACHE_DIR": str(folder / "uv-cache")}
        # The peers get what pinproof gives its cells: one thread each, and the comparisons that the test imports.
        self.env |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}
        self.env["PYTHONPATH"] = str(folder / "shared")
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{self.env['PATH']}"
        self.cells: dict[str, str] = {}

    def call(self, *argv: str, offline: bool = False) -> Timed:
        with (self.folder / "output.log").open("ab") as log, socket.socket() as deaf:
            # A port that is bound and not listening refuses, so a tool that needed the network would fail.
            deaf.bind(("127.0.0.1", 0))
            proxy = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            cut = {"HTTPS_PROXY": proxy, "https_proxy": proxy} if offline else {}
            began = time.perf_counter()
            process = subprocess.Popen(argv, cwd=self.folder, env=self.env | cut, stdout=log, stderr=log)
            peak = 0.0
            while process.poll() is None:
                peak = max(peak, _peak_megabytes(process.pid))
                time.sleep(0.01)
        return Timed(time.perf_counter() - began, peak)

    def prepare(self) -> None:
        """Write the project, lock it, and fill both tools' download caches."""
        source = project.built_in().scenarios / "mario_memmap"
        others = [path.name for path in source.glob("test_*.py") if path.name != self.test.name]
        ignore = shutil.ignore_patterns("__pycache__", *others)
        shutil.copytree(source, self.test.parent, ignore=ignore, dirs_exist_ok=True)
        shutil.copytree(CELL_PACKAGE, self.folder / "shared/pinproof_cell", ignore=ignore, dirs_exist_ok=True)
        (self.test.parent / "scenario.toml").write_text(MANIFEST)
        (self.folder / "pyproject.toml").write_text("[tool.pinproof]\n")
        self.call("pinproof", "lock")
        (self.folder / "peer-locks").mkdir(exist_ok=True)
        for number, lock in enumerate(sorted(self.folder.glob("constraints/mario/*.txt"))):
            self.cells[f"cell{number}"] = f"mario-{lock.stem}"
            shutil.copy(lock, self.folder / f"peer-locks/cell{number}.txt")
            self.call("uv", "venv", "--clear", "warm")
            self.call("uv", "pip", "install", "--python", "warm", "-r", str(lock))
        if len(self.cells) != 24:
            sys.exit(f"Only {len(self.cells)} of 24 cells could be locked. See {self.folder / 'output.log'}.")
        (self.folder / "noxfile.py").write_text(NOXFILE.format(cells=list(self.cells)))
        (self.folder / "tox.ini").write_text(TOX_INI.format(cells=",".join(self.cells)))
        self.call("pinproof", "run", "--jobs", "2")

    def forget_all_but_downloads(self) -> None:
        """pinproof's `packages` are hard links to its unpacked downloads, and neither is trusted without the other."""
        cache = self.folder / "cache"
        for path in [
            *cache.glob("packages/*/*/compiled"),
            *cache.iterdir(),
            self.folder / ".nox",
            self.folder / ".tox",
        ]:
            if path.is_dir() and path.name not in ("downloads", "packages"):
                shutil.rmtree(path)
        os.sync()

    def stages(
        self, first: Sequence[str], again: Sequence[str], passed: Callable[[], set[str]], stages: Sequence[str]
    ) -> list[Timed]:
        self.forget_all_but_downloads()
        times, verdicts = [], []
        for stage in stages:
            if stage == "after an edit":
                self.test.write_text(self.test.read_text() + "# An edit.\n")
            shutil.rmtree(self.folder / "junit", ignore_errors=True)
            argv = first if stage == "first run" else again
            times.append(self.call(*argv, offline=stage == "nothing changed"))
            verdicts.append(passed())
            print(f"{first[0]:9}{stage:17}{times[-1].seconds:7.2f} s, {len(verdicts[-1])} of 24 pass", flush=True)
        if any(verdict != self.passed_under_pinproof() for verdict in verdicts):
            sys.exit(f"{first[0]} and pinproof disagree on which cells pass, so the times mean nothing.")
        return times

    def passed_under_pinproof(self) -> set[str]:
        results = json.loads((self.folder / "reports/latest/results.json").read_text())["results"]
        if any(result["outcome"] not in ("pass", "fail") for result in results):
            sys.exit(f"Some cells did not run. See {self.folder / 'reports/latest'}.")
        return {result["id"] for result in results if result["outcome"] == "pass"}

    def passed_under_a_peer(self) -> set[str]:
        reports = {cell: (self.folder / f"junit/{name}.xml").read_text() for name, cell in self.cells.items()}
        return {cell for cell, report in reports.items() if 'errors="0" failures="0"' in report}


def _peak_megabytes(pid: int) -> float:
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0.0
    return int(found[1]) / 1024 if found else 0.0


def measure(bench: Bench, with_peers: bool) -> None:
    bench.prepare()
    run = ("pinproof", "run", "--jobs", "2")
    ours = bench.stages(run, run, bench.passed_under_pinproof, STAGES)
    os.environ["PINPROOF_CACHE_DIR"] = bench.env["PINPROOF_CACHE_DIR"]
    print(f"pinproof's cache for all 24 cells: {disk_usage(Cache().root) / 1e9:.2f} GB")
    print(f"pinproof's host process at its peak: {max(timed.megabytes for timed in ours):.0f} MB")
    print(f"pinproof --help, best of 5: {min(bench.call('pinproof', '--help').seconds for _ in range(5)):.3f} s")
    if not with_peers:
        return
    nox = bench.stages(("nox", "-j", "2"), ("nox", "-j", "2", "-R"), bench.passed_under_a_peer, STAGES[:2])
    tox = bench.stages(("tox", "-p", "2"), ("tox", "-p", "2"), bench.passed_under_a_peer, STAGES[:2])
    # The peers store no results, so with nothing changed they do just what they do after an edit.
    nox, tox = [*nox, nox[-1]], [*tox, tox[-1]]
    print("\n| | pinproof | nox with uv | tox-uv | Against the faster peer |\n|---|---|---|---|---|")
    for stage, *times in zip(STAGES, ours, nox, tox, strict=True):
        ratio = min(times[1].seconds, times[2].seconds) / times[0].seconds
        print(f"| {stage} | {' | '.join(f'{timed.seconds:.1f} s' for timed in times)} | {ratio:.1f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="work here and keep it, with its downloads")
    parser.add_argument("--alone", action="store_true", help="time only pinproof, for tuning")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.folder or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        measure(Bench(folder), with_peers=not arguments.alone)


if __name__ == "__main__":
    main()
