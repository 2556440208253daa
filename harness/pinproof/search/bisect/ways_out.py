"""What to install instead of the bad end. Each way has been run, and none moves to a yanked release."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from packaging.version import Version

from pinproof.base.dependencies import FromIndex
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference, mix
from pinproof.search.algorithms.isolate import Isolation
from pinproof.search.cures import cures
from pinproof.search.isolator import Isolator
from pinproof.search.releases import is_yanked, releases

# The culprit is known by now, so the search for a way out is kept short.
_MOST_RUNS = 6


@dataclass(frozen=True)
class WayOut:
    kind: Literal["rollback", "upgrade"]
    # The releases to ask for. The cell has the whole lock.
    pins: Pins
    cell: Cell
    # The culprits that it leaves out.
    without: tuple[str, ...]

    def __str__(self) -> str:
        words = [f"{name}=={version}" for name, version in self.pins.items()]
        return " ".join(words + [f"without {', '.join(self.without)}"] * bool(self.without))


def first_good(
    kind: Literal["rollback", "upgrade"],
    candidates: Iterable[tuple[Pins, Cell]],
    isolator: Isolator,
    found: Isolation,
    suspect: str | None,
) -> Iterator[WayOut]:
    """The first candidate that passes, if any. One that leaves a culprit or the suspect yanked is rejected."""
    prober, in_question = isolator.prober, {suspect, *(change.package for change in found.culprits)}
    for pins, cell in itertools.islice(candidates, _MOST_RUNS):
        lock = prober.pins(cell) or {}
        yanked = any(is_yanked(prober.engine.index, name, lock[name]) for name in lock if name in in_question)
        if not yanked and isolator.judge(cell, False) == "good":
            yield WayOut(kind, pins, cell, tuple(c.package for c in found.culprits if c.bad and c.package not in lock))
            return


def good_sides(isolator: Isolator, found: Isolation, bad_end: Pins, suspect: str | None) -> Iterator[tuple[Pins, Cell]]:
    """The good side of the boundary, or the nearest releases beyond it that are not yanked."""
    index = isolator.prober.engine.index

    def yanked(lock: Pins) -> list[VersionChange]:
        return [c for c in difference(lock, bad_end) if c.good and is_yanked(index, c.package, c.good)]

    def usable(change: VersionChange) -> list[str | None]:
        if change.good is None or not is_yanked(index, change.package, change.good):
            return [change.good]
        good, others = Version(change.good), releases(index, change.package, as_of=isolator.cell(found.good).as_of)
        if change.bad and good > Version(change.bad):
            return [version for version in others if Version(version) > good]
        return [version for version in reversed(others) if Version(version) < good]

    # The good side may hold a yanked release of a suspect that turned out to be innocent.
    changes = {change.package: change for change in [*(yanked(found.good) if suspect else ()), *found.culprits]}
    choices = list(map(usable, changes.values()))
    for distance in range(max(map(len, choices)) if all(choices) else 0):
        chosen = (versions[min(distance, len(versions) - 1)] for versions in choices)
        pins = {name: version for name, version in zip(changes, chosen, strict=True) if version}
        lock = mix(found.good, pins, changes)
        if suspect:
            yield pins, isolator.cell(lock)
            continue
        # Someone who gave a lock or a date wants to keep their other updates, so that is tried first.
        yield pins, isolator.cell(mix(bad_end, pins, changes))
        if not yanked(lock):
            yield {c.package: c.good for c in difference(lock, bad_end) if c.good}, isolator.cell(lock)


def upgrades(
    isolator: Isolator, found: Isolation, bad_end: Pins, failure: str, install: bool
) -> Iterator[tuple[Pins, Cell]]:
    """Later releases, each with the rest of the bad end as far as its metadata allows."""
    culprits = {change.package: bad_end[change.package] for change in found.culprits if change.package in bad_end}

    def asked(name: str, version: str) -> Pins:
        return {name: version} | ({} if name in culprits else culprits)

    def cell_with(name: str, version: str) -> Cell:
        cell = isolator.cell(pins := asked(name, version))
        requirements = cell.requirements + (tuple(map(FromIndex, bad_end)) if install else ())
        as_of, variant = cell.as_of or "today", f"{cell.variant}-upgrade"
        return replace(cell, requirements=requirements, held=pins, preferred=bad_end, as_of=as_of, variant=variant)

    for name, version in cures(isolator.prober, isolator.cell(bad_end), culprits, failure, cell_with):
        changes = difference(isolator.prober.pins(cell := cell_with(name, version)) or {}, bad_end)
        yield {**asked(name, version), **{c.package: c.good for c in changes if c.good and c.bad}}, cell
