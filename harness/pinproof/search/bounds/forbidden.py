"""Finds the cells of a grid that metadata forbids, a range at a time.

Most pairs of two coupled packages are forbidden, and asking the resolver about each takes longer than running the rest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from packaging.version import Version

from pinproof.base.dependencies import FromIndex, unpinned
from pinproof.base.errors import CouldNotTell
from pinproof.engine.session import Session
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.specifiers import specifier

# For some releases of one package: one that can be installed, or else why none can.
Ask = Callable[[Sequence[Version]], Version | NotRun]

# Fewer releases are as quickly tried one by one, and each then gets a reason of its own.
_FEWEST = 4


def forbidden_in(versions: Sequence[Version], ask: Ask) -> dict[Version, NotRun]:
    """Some of the forbidden ones among ascending versions, and never another.

    A resolver takes the newest that it can, so all those above its choice are worth one question.
    """
    if len(versions) < _FEWEST:
        return {}
    answer = ask(versions)
    if isinstance(answer, NotRun):
        return dict.fromkeys(versions, answer) if answer.outcome == "conflict" else {}
    above, below = [v for v in versions if v > answer], [v for v in versions if v < answer]
    found = forbidden_in(above, ask)
    # What metadata allows is mostly one stretch, so look for its lower end in ever longer strides.
    stride = _FEWEST
    while len(below := below[:-stride]) >= _FEWEST:
        if isinstance(answer := ask(below), NotRun):
            return found | (dict.fromkeys(below, answer) if answer.outcome == "conflict" else {})
        stride *= 2
    return found


def forbidden_cells(session: Session, cells: Sequence[Cell], axis: str) -> dict[str, NotRun]:
    """By cell id. Each row of cells that differ in `axis` alone is asked about on its own."""
    rows: dict[str, dict[Version, Cell]] = defaultdict(dict)
    try:
        listed = {Version(release.version): release for release in session.index.releases(axis)}
        listed = {version: each for version, each in listed.items() if not (version.is_prerelease or version.local)}
        for cell in cells:
            release = listed.get(Version(cell.pins[axis]))
            # A range passes over the others, so its failure says nothing of them.
            if release and release.yanked is None and release.file_for(session.machine.python(cell.python).tags):
                rows[_without(cell, axis).id][Version(release.version)] = cell
    except CouldNotTell:
        return {}  # Each cell will say so itself.

    def in_row(row: dict[Version, Cell]) -> dict[str, NotRun]:
        rest = _without(next(iter(row.values())), axis)

        def ask(versions: Sequence[Version]) -> Version | NotRun:
            wanted = FromIndex(axis, specifier([*map(str, versions)], [*map(str, listed)]))
            job = session.lock(replace(rest, requirements=(*rest.requirements, wanted), as_of="today"))
            return Version(Version(job.packages[axis]).public) if isinstance(job, Job) else job

        return {row[version].id: why for version, why in forbidden_in(sorted(row), ask).items()}

    with session.threads(2 * session.settings.jobs + 2) as pool:
        return {name: why for found in pool.map(in_row, rows.values()) for name, why in found.items()}


def _without(cell: Cell, axis: str) -> Cell:
    pins = {name: version for name, version in cell.pins.items() if name != axis}
    return replace(cell, pins=pins, requirements=unpinned(cell.requirements, {axis}))
