"""What to install instead of the bad end. Each way has been run, and none moves to a yanked release."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from packaging.version import Version

from pinproof.base.dependencies import FromIndex
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search import declared
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference, mix
from pinproof.search.algorithms.isolate import Isolation
from pinproof.search.bisect.bisection import Bisection
from pinproof.search.probes import Prober
from pinproof.search.releases import is_yanked

# The answer is known by now, so looking for a way out is kept short.
_MOST_RUNS = 6
_MOST_RESOLVED = 12


@dataclass(frozen=True)
class WayOut:
    kind: Literal["rollback", "upgrade"]
    # The releases to ask for. The cell has the whole lock.
    pins: dict[str, str]
    cell: Cell
    # The culprits that it leaves out.
    without: tuple[str, ...]


def ways_out(bisection: Bisection) -> list[WayOut]:
    prober, found = bisection.prober, bisection.found
    if not (prober and found and prober.confirms(found)):
        return []
    is_fix = bisection.direction == "fixed"
    ways = [_first_good("upgrade" if is_fix else "rollback", bisection, prober, _good_sides(bisection, prober, found))]
    if not is_fix:
        ways.append(_first_good("upgrade", bisection, prober, _upgrades(prober, found.culprits, bisection.bad_end)))
    return [way for way in ways if way]


def _first_good(
    kind: Literal["rollback", "upgrade"], bisection: Bisection, prober: Prober, candidates: Iterable[tuple[Pins, Cell]]
) -> WayOut | None:
    """Nor does a way keep a yanked release of a package in question."""
    assert bisection.found
    culprits, index = bisection.found.culprits, prober.runner.session.index
    in_question = {bisection.suspect, *(change.package for change in culprits)}
    for pins, cell in itertools.islice(candidates, _MOST_RUNS):
        lock = prober.runner.pins(cell) or {}
        if any(is_yanked(index, name, version) for name, version in lock.items() if name in in_question):
            continue
        if prober.symptom.verdict(prober.runner.run(cell)) == "good":
            return WayOut(kind, dict(pins), cell, tuple(c.package for c in culprits if c.bad and c.package not in lock))
    return None


def _good_sides(bisection: Bisection, prober: Prober, found: Isolation) -> Iterator[tuple[Pins, Cell]]:
    """The good side of the boundary, or the nearest releases beyond it that are not yanked."""
    index = prober.runner.session.index

    def yanked(lock: Pins) -> list[VersionChange]:
        return [c for c in difference(lock, bisection.bad_end) if c.good and is_yanked(index, c.package, c.good)]

    changes = {change.package: change for change in found.culprits}
    if bisection.suspect:  # The good side may have a yanked release of a suspect that the control cleared.
        changes = {change.package: change for change in yanked(found.good)} | changes
    names = list(changes)
    choices = [_beyond(prober, change) if change.good else [None] for change in changes.values()]
    for distance in range(max(map(len, choices)) if all(choices) else 0):
        chosen = (versions[min(distance, len(versions) - 1)] for versions in choices)
        pins = {name: version for name, version in zip(names, chosen, strict=True) if version}
        # Whoever has a lock or a date wants to keep the rest of their updates.
        if not bisection.suspect:
            yield pins, prober.cell(mix(bisection.bad_end, pins, names))
        lock = mix(found.good, pins, names)
        if bisection.suspect:
            yield pins, prober.cell(lock)
        elif not yanked(lock):
            yield {c.package: c.good for c in difference(lock, bisection.bad_end) if c.good}, prober.cell(lock)


def _beyond(prober: Prober, change: VersionChange) -> list[str | None]:
    assert change.good
    good = Version(change.good)
    usable = _usable(prober, change.package)
    is_newer = change.bad is not None and good > Version(change.bad)
    further = [v for v in usable if Version(v) > good] if is_newer else [v for v in usable[::-1] if Version(v) < good]
    return [*further] if is_yanked(prober.runner.session.index, change.package, change.good) else [change.good]


def _upgrades(prober: Prober, culprits: list[VersionChange], bad: Pins) -> Iterator[tuple[Pins, Cell]]:
    """A later release of a culprit may have the fix, and so may one of a package that depends on it."""
    names = [change.package for change in culprits if change.package in bad]
    for name in names:
        yield from _newest_and_next(prober, bad, name, {})
    kept = {name: bad[name] for name in names}
    for name in _dependents(prober, bad, names):
        yield from _newest_and_next(prober, bad, name, kept)


def _newest_and_next(prober: Prober, bad: Pins, name: str, kept: Pins) -> Iterator[tuple[Pins, Cell]]:
    """The newest releases may all need other pins, or fail in a new way, while the next one is the hotfix."""
    newest = list(itertools.islice(_installable(prober, bad, name, kept, newest_first=True), 1))
    yield from newest
    following = itertools.islice(_installable(prober, bad, name, kept, newest_first=False), 1)
    yield from (each for each in following if each not in newest)


def _installable(prober: Prober, bad: Pins, name: str, kept: Pins, newest_first: bool) -> Iterator[tuple[Pins, Cell]]:
    """Later releases of one package, with the rest of the bad end as far as they allow it."""
    later = [version for version in _usable(prober, name) if Version(version) > Version(bad[name])]
    for version in (later[::-1] if newest_first else later)[:_MOST_RESOLVED]:
        pins = {name: version, **kept}
        cell = replace(prober, fallback={}).cell(pins)
        rest = tuple(map(FromIndex, bad)) if prober.install else ()
        cell = replace(cell, requirements=cell.requirements + rest, preferred=bad, as_of=cell.as_of or "today")
        if (lock := prober.runner.pins(cell)) and prober.runner.is_cheap(cell):
            moved = {change.package: change.good for change in difference(lock, bad) if change.good and change.bad}
            yield {**pins, **moved}, cell


def _dependents(prober: Prober, bad: Pins, names: list[str]) -> list[str]:
    """Those in whose code it fails come first."""
    session, cell = prober.runner.session, prober.cell(bad)
    job = session.lock(cell)
    others = [each for each in job.wanted if each.name in bad.keys() - names] if isinstance(job, Job) else []
    others = [each for each in others if session.store.has(each)]
    dependents = [each.name for each in others if declared.dependencies(session, each).keys() & names]
    return sorted(dependents, key=lambda name: name.replace("-", "_") not in prober.symptom.pattern)


def _usable(prober: Prober, name: str) -> list[str]:
    releases = prober.runner.session.index.releases(name)
    return [each.version for each in releases if each.yanked is None and not Version(each.version).is_prerelease]
