"""Whether planning, storing and merging grow linearly with the cells: python benchmarks/scale.py

The cells are a real plan of one scenario: 10 torch releases by 100 or 1,000 releases of a library. Nothing is
installed or run: each cell gets a made-up lock of 60 packages, and three passing checks and a value that drifts.
A figure is the least CPU time of three rounds, so that other work on the machine counts for little.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import struct
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from pinproof.base.sources import IndexSettings
from pinproof.engine import shards
from pinproof.engine.session import Session, open_session
from pinproof.judge import drift
from pinproof.judge.merge import merge
from pinproof.lock.lockfile import Lock, Pin
from pinproof.model import results
from pinproof.model.results import SCHEMA, Check, Recorded, Run
from pinproof.model.settings import Settings
from pinproof.plan import cells as plan
from pinproof.plan.loading import load_targets
from pinproof.run.artifacts import Artifacts
from pinproof.run.file_use import FileUse
from pinproof.run.job import Job
from pinproof.run.leases import Leases
from pinproof.run.observation import CellRun, Observation
from pinproof.run.schedule import Schedule
from pinproof.system.index import Index

SIZES = (1000, 10_000)
SHARDS = 10
ROUNDS = 3
OTHERS = tuple(Pin(f"package-{n}", "1.0") for n in range(58))
CHECKS = [Check(name=f"test_{n}", outcome="pass", expected=True, signature=None) for n in range(3)]


def job(session: Session, cell: plan.Cell) -> Job:
    lock = Lock((*OTHERS, *(Pin(*pin) for pin in cell.pins.items())), "2025-01-01T00:00:00Z")
    return Job(cell, session.needs(cell), lock, "cpu", session.index.settings.default.address)


def attempt(cell: plan.Cell) -> CellRun:
    loss = struct.pack("<d", int(cell.pins["lib"].partition(".")[2]) // 20)
    value = Recorded(check="test_0", name="loss", shape=[], numbers=loss, rtol=0, atol=0, runs=2)
    return CellRun(Observation(CHECKS, 1.0, "log\n" * 200, Artifacts(recorded=[value])), FileUse(), storable=True)


def steps(folder: Path, size: int) -> Iterator[str]:
    """Yields each step's name as it ends."""
    pins = {"torch": [f"2.{n}" for n in range(10)], "lib": [f"1.{n}" for n in range(size // 10)]}
    (folder / "demo").mkdir()
    axes = [f"pins.{name} = {json.dumps(versions)}" for name, versions in pins.items()]
    (folder / "demo/scenario.toml").write_text("\n".join(['inputs = ["."]', "[[matrix]]", *axes]))
    os.environ["PINPROOF_CACHE_DIR"] = str(folder / "cache")
    with open_session(Settings(), Index(IndexSettings())) as session:
        session.machine.python(f"{sys.version_info.major}.{sys.version_info.minor}")
        yield ""
        selection = plan.select(plan.plan(load_targets([str(folder / "demo")]), plan.CellOptions(), lambda *_: []), ())
        parts = shards.split(selection.cells, SHARDS)
        jobs = [job(session, cell) for cell in selection.cells]
        schedule, taken = Schedule(jobs, session.store, Leases(session.store, lambda: None)), None
        while taken := schedule.take(taken):
            schedule.finish(taken)
        yield "Plan, split and order"
        for each in jobs:
            session.results.put(session.key(each), attempt(each.cell))
        yield "Store"
        with contextlib.redirect_stderr(io.StringIO()):
            found = {each.cell.id: each.result for each in session.finish(jobs)}
        yield "Look up and judge"
    for number, part in enumerate(parts):
        own = [found[cell.id] for cell in part]
        shard = Run(schema=SCHEMA, results=own, planned=list(selection.planned), drift=drift.compare(own))
        (folder / f"shard-{number}.json").write_bytes(results.encode(shard))
    yield "Write ten shards"
    merged = merge([results.load(path) for path in folder.glob("shard-*.json")])
    yield "Read, merge and find drift"
    assert sum(result.cached for result in merged.run.results) == size
    assert (merged.missing, len(merged.run.drift[0].steps)) == ([], size // 200 - 1)


def measure(size: int) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        began = 0.0
        for name in steps(Path(folder), size):
            seconds[name], began = time.process_time() - began, time.process_time()
    del seconds[""]
    return seconds | {"All": sum(seconds.values())}


def main() -> None:
    rounds = [[measure(size) for size in SIZES] for _ in range(ROUNDS)]
    print(f"| Step | {SIZES[0]:,} cells | {SIZES[1]:,} cells | Ratio |\n|---|---|---|---|")
    for name in rounds[0][0]:
        few, many = (min(each[name] for each in of_size) for of_size in zip(*rounds, strict=True))
        print(f"| {name} | {few:.3f} s | {many:.2f} s | {many / few:.1f} |")


if __name__ == "__main__":
    main()
