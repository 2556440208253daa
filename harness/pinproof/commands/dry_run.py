"""What a plan would cost, said before any of it is paid."""

from collections.abc import Mapping, Sequence

from pinproof.base.errors import CouldNotTell, Exit
from pinproof.base.phrases import count
from pinproof.base.terminal import say, terminal_line
from pinproof.commands import options
from pinproof.engine.session import Session
from pinproof.install.store import Unavailable
from pinproof.model.not_run import NotRun
from pinproof.model.results import SCHEMA
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.system.cache import readable_size


def announce(cells: Sequence[Cell]) -> None:
    """Resolving a large plan takes minutes, so its size comes first, in time to press Ctrl-C."""
    say(f"The plan has {count(len(cells), 'cell')}.")


def show(session: Session, cells: Sequence[Cell], as_json: bool, refused: Mapping[str, NotRun] | None = None) -> Exit:
    """`refused` has the cells, by id, that are already known to have no lock."""
    known = refused or {}
    locks = iter(session.lock_all([cell for cell in cells if cell.id not in known]))
    states: dict[str, tuple[str, str | None]] = {}
    sizes: dict[str, int] = {}
    for cell in cells:
        job = known.get(cell.id) or next(locks)
        try:
            if not isinstance(job, Job):
                states[cell.id] = job.outcome, job.reason
            elif session.stored(job):
                states[cell.id] = "cached", None
            else:
                sizes |= session.store.download_sizes(job.wanted)
                states[cell.id] = "run", session.why_it_runs(job)
        except (Unavailable, CouldNotTell) as problem:
            states[cell.id] = "unsupported" if isinstance(problem, Unavailable) else "error", str(problem)
    if as_json:
        listed = [{"id": name, "state": state, "reason": reason} for name, (state, reason) in states.items()]
        options.print_json({"schema": SCHEMA, "cells": listed, "download_bytes": sum(sizes.values())})
    else:
        for name, (state, reason) in states.items():
            print(terminal_line(f"{state:12}{name}" + (f": {reason}" if reason else "")))
        print(f"{len(cells)} cells. To download: {len(sizes)} packages, {readable_size(sum(sizes.values()))}.")
    return Exit.COULD_NOT_TELL if any(state == "error" for state, _ in states.values()) else Exit.OK
