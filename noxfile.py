# /// script
# dependencies = ["nox>=2026.10", "uv>=0.13.15,<0.14"]
# ///
"""The project's jobs. nox turns every failure into exit 1, so a bot should call `pinproof` itself."""

from __future__ import annotations

import json
import secrets
import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"

ROOT = Path(__file__).parent
LATEST, BASELINE = ROOT / "reports/latest", ROOT / "reports/baseline"
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")


def install(session: nox.Session, *groups: str) -> None:
    session.install("-e", ".[dask]" if groups else ".", *nox.project.dependency_groups(PROJECT, *groups))


def committed_cells() -> dict[str, str]:
    """The scenario of each cell that has a lock."""
    locks = sorted(ROOT.glob("constraints/*/*.txt"))
    return {f"{lock.parent.name}-{lock.stem}": lock.parent.name for lock in locks}


CELLS = committed_cells()


@nox.session(default=False)
def matrix(session: nox.Session) -> None:
    """Run the scenarios on their pinned releases. Arguments after -- go to `pinproof run`."""
    install(session)
    session.run("pinproof", "run", *session.posargs)


@nox.session(default=False, allow_parallel=True)
@nox.parametrize("cell_id", [nox.param(cell_id, id=cell_id, tags=[scenario]) for cell_id, scenario in CELLS.items()])
def cell(session: nox.Session, cell_id: str) -> None:
    """Run one committed cell."""
    install(session)
    out = LATEST / "cells" / cell_id
    session.run("pinproof", "run", CELLS[cell_id], "--cell", cell_id, "--out", out, *session.posargs)


@nox.session(default=False)
def properties(session: nox.Session) -> None:
    """Run the hypothesis properties deep, with a fresh seed that the results record."""
    install(session)
    seed = str(secrets.randbelow(2**32))
    session.run("pinproof", "run", "--profile", "deep", "--seed", seed, "--no-cache", *session.posargs)


@nox.session(default=False)
def lock(session: nox.Session) -> None:
    """Bring constraints/ in line with the manifests; with `-- --check`, only say where it is not."""
    install(session)
    session.run("pinproof", "lock", *session.posargs)


@nox.session(default=False)
def baseline(session: nox.Session) -> None:
    """Refresh reports/baseline/. With `-- --profile history`, its history cells too."""
    install(session)
    work = Path(session.create_tmp())
    history = BASELINE / "results.json"
    if session.posargs not in ([], ["--profile", "history"]):
        session.error("The baseline takes no argument but `--profile history`.")
    if session.posargs:
        session.run("pinproof", "run", "--out", work / "history", *session.posargs)
        history = work / "history/results.json"
    session.run("pinproof", "run")
    documents = [for_baseline(history, work / "old.json", history_only=True)] if history.exists() else []
    documents.append(for_baseline(LATEST / "results.json", work / "new.json", history_only=False))
    session.run("pinproof", "report", *documents, "--out", work / "merged", silent=True)
    BASELINE.mkdir(exist_ok=True)
    for name in ("results.json", "report.md", "grid.svg"):
        shutil.copy(work / "merged" / name, BASELINE / name)
    schema = "import json, pinproof.model.results as r; print(json.dumps(r.json_schema(), indent=1))"
    (ROOT / "docs/results.schema.json").write_text(str(session.run("python", "-c", schema, silent=True)))


@nox.session(default=False)
def grids(session: nox.Session) -> None:
    """Measure the grids of coupled packages for `doctor`. Arguments after -- go to `pinproof run`."""
    install(session)
    out, scripts = Path(session.create_tmp()) / "grids", sorted(ROOT.glob("measurements/grids/*.py"))
    # Whatever a grid does not vary is today's release, as after a `pip install`. Many cells are expected to fail.
    options = ["--python", "3.11", "--as-of", "today", *session.posargs]
    session.run("pinproof", "run", *scripts, "--out", out, *options, success_codes=[0, 1])
    session.run("python", "measurements/pack_grids.py", out)


@nox.session(default=False)
def ends(session: nox.Session) -> None:
    """Run both sides of each end of the known issues' ranges, and keep the results for `doctor`."""
    install(session)
    out = Path(session.create_tmp()) / "ends"
    # Old releases have further faults, which `doctor` learns from. Only the declared ends are judged, by the script.
    session.run("pinproof", "run", "--profile", "ends", "--out", out, *session.posargs, success_codes=[0, 1])
    session.run("python", "measurements/ends.py", out)


@nox.session(default=False)
def advice(session: nox.Session) -> None:
    """Install what the baseline advises, with plain uv, and run it with plain pytest. Name scenarios after --."""
    install(session)
    session.run("python", "measurements/advice.py", *session.posargs)


def for_baseline(source: Path, destination: Path, history_only: bool) -> Path:
    """A copy of some results, less their logs, which hold local paths, and less cells that are gone."""
    run = json.loads(source.read_text())
    if history_only:
        kept = [r for r in run["results"] if r["profile"] == "history" and r["id"] in CELLS]
        run = {"schema": run["schema"], "results": kept}
    run["results"] = [result | {"log": None} for result in run["results"]]
    destination.write_text(json.dumps(run))
    return destination


@nox.session
def tests(session: nox.Session) -> None:
    """The quick tests, which need no browser and no real releases."""
    install(session, "test")
    session.run("pytest", "--numprocesses=auto", "--dist=loadfile", *session.posargs)


@nox.session(default=False)
def slow(session: nox.Session) -> None:
    """The tests that take seconds each: kills, full disks, Dask, and searches that run many real cells."""
    install(session, "test")
    session.run("pytest", "-m", "slow", "--numprocesses=auto", "--dist=loadfile", *session.posargs)


@nox.session(default=False)
def releases(session: nox.Session) -> None:
    """The tests that install real releases: planted faults, simulated CUDA, real breakages."""
    install(session, "browser")
    session.run("pytest", "-m", "releases", "--numprocesses=auto", *(session.posargs or ["tests/releases"]))


@nox.session(default=False)
def browser(session: nox.Session) -> None:
    """Drive the HTML report in the Chromium on PATH."""
    install(session, "test", "browser")
    session.run("pytest", "-m", "browser", "tests/browser", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code, strict mypy on the source, and the rules on which folder may import which."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports", "--no-cache")


@nox.session(default=False)
def benchmark(session: nox.Session) -> None:
    """Time pinproof beside nox and tox, and at scale. Name benchmarks after -- to run only those.

    `-- projects` compares it with plain pytest on real sdists. The words after that one are names of projects.
    `-- false_alarms` tries `diff` on harmless upgrades and on silent changes, and takes the words after it too.
    """
    install(session, "benchmark")
    usual = ["peers", "host_scale", "scale", "report_scale", "search_cost", "check_cost", "tracing_cost"]
    words = session.posargs or usual
    for position, name in enumerate(words):
        if name in ("projects", "false_alarms"):
            session.run("python", f"benchmarks/{name}.py", *words[position + 1 :])
            break
        session.run("python", f"benchmarks/{name}.py")
