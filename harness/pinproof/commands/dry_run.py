"""What a plan would cost, said before any of it is paid."""

from collections.abc import Mapping, Sequence

from pinproof.base.errors import Exit
from pinproof.base.terminal import terminal_line
from pinproof.commands import options
from pinproof.engine.planning import forecast
from pinproof.engine.session import Session
from pinproof.model.not_run import NotRun
from pinproof.model.results import SCHEMA
from pinproof.plan.cells import Cell
from pinproof.system.cache import readable_size


def show(session: Session, cells: Sequence[Cell], as_json: bool, refused: Mapping[str, NotRun] | None = None) -> Exit:
    """`refused` has the cells, by id, that are already known to have no lock."""
    states, sizes = forecast(session, cells, refused or {})
    if as_json:
        listed = [{"id": name, "state": state, "reason": reason} for name, (state, reason) in states.items()]
        options.print_json({"schema": SCHEMA, "cells": listed, "download_bytes": sum(sizes.values())})
    else:
        for name, (state, reason) in states.items():
            print_state(state, name, reason)
        print(f"{len(cells)} cells. To download: {len(sizes)} packages, {readable_size(sum(sizes.values()))}.")
    return Exit.COULD_NOT_TELL if any(state == "error" for state, _ in states.values()) else Exit.OK


def print_state(state: str, name: str, reason: str | None) -> None:
    print(terminal_line(f"{state:12}{name}" + (f": {reason}" if reason else "")))
