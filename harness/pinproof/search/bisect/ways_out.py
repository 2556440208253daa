"""What to install instead of the bad end. Each way has been run, and none moves to a yanked release."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from packaging.version import Version

from pinproof.base import requirements
from pinproof.base.dependencies import FromIndex
from pinproof.judge.failures import Failure
from pinproof.model.results import Check, failures, is_inconclusive
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference, mix
from pinproof.search.algorithms.isolate import Isolation
from pinproof.search.cures import cures
from pinproof.search.flakiness.evidence import Evidence, Runnable
from pinproof.search.flakiness.jury import Jury
from pinproof.search.flakiness.policy import RISK, SPARE_CHEAP_RUNS
from pinproof.search.isolator import Isolator
from pinproof.search.releases import PYTHON, is_yanked, releases
from pinproof.search.symptom import Failing

# The culprit is known by now, so the search for a way out is kept short.
_MOST_RUNS = 6

Kind = Literal["rollback", "upgrade"]


@dataclass(frozen=True)
class WayOut:
    kind: Kind
    # The releases to ask for. The cell has the whole lock.
    pins: Pins
    cell: Cell
    # The culprits that it leaves out.
    without: tuple[str, ...]
    # All of the target's checks were run with it, and not only the one that was followed.
    whole: bool

    def __str__(self) -> str:
        words = [requirements.spelled(name, version) for name, version in self.pins.items()]
        return " ".join(words + [f"without {', '.join(self.without)}"] * bool(self.without))


@dataclass(frozen=True)
class Ways(ABC):
    """Proposes ways out of whatever was followed. A subclass says whether one works."""

    isolator: Isolator
    found: Isolation
    suspect: str | None

    @abstractmethod
    def works(self, cell: Cell, whole: bool) -> bool: ...

    def good_side(self, kind: Kind, good_end: Pins, bad_end: Pins, whole: bool) -> list[WayOut]:
        candidates = _good_sides(self.isolator, self.found, bad_end, self.suspect)
        # Another check may have broken before the boundary, and then only the good end itself is known to work.
        to_the_end = {change.package: change.good for change in difference(good_end, bad_end) if change.good}
        last = [(to_the_end, self.isolator.cell(good_end))] if whole else []
        return self._first_good(kind, itertools.chain(itertools.islice(candidates, _MOST_RUNS), last), whole)

    def upgrade(self, bad_end: Pins, install: bool, failure: str = "") -> list[WayOut]:
        candidates = _upgrades(self.isolator, self.found, bad_end, failure, install)
        return self._first_good("upgrade", itertools.islice(candidates, _MOST_RUNS), whole=True)

    def _first_good(self, kind: Kind, candidates: Iterable[tuple[Pins, Cell]], whole: bool) -> list[WayOut]:
        """The first candidate that passes, if any. One that leaves a culprit or the suspect yanked is rejected."""
        prober, culprits = self.isolator.prober, self.found.culprits
        in_question = {self.suspect, *(change.package for change in culprits)}
        for pins, cell in candidates:
            lock = prober.pins(cell) or {}
            if any(is_yanked(prober.index(cell), name, lock[name]) for name in lock if name in in_question):
                continue
            if self.works(cell, whole):
                without = tuple(c.package for c in culprits if c.bad and c.package not in {*lock, PYTHON})
                return [WayOut(kind, pins, cell, without, whole)]
        return []


@dataclass(frozen=True)
class WaysOut(Ways):
    """The ways out of a failure."""

    jury: Jury[Runnable]
    symptom: Failing
    # Failures that do not count against a way out, since the good end has them too.
    set_aside: Sequence[Check]

    def works(self, cell: Cell, whole: bool) -> bool:
        return self.jury.verdict(cell, RISK) == "good" and (not whole or self._breaks_nothing_else(cell))

    def _breaks_nothing_else(self, cell: Cell) -> bool:
        prober, old = self.isolator.prober, self.symptom.baseline
        noise, job = prober.noise, prober.locked(cell)
        result = prober.run(cell)
        if not isinstance(job, Job) or old is None or is_inconclusive(result):
            return False
        excused = {check.name for check in self.set_aside}
        new = [Failure(check, noise, any_numbers=True) for check in failures(noise.steadied(result))]
        for failure in (each for each in new if each.check.name not in excused and not each.shown(old)):
            # A flaky test has no say. A few runs of it alone show whether it is one.
            evidence = Evidence(prober, Failing(failure, old), [job])
            evidence.run([job] * SPARE_CHEAP_RUNS if evidence.takes_shortcuts else [])
            if self.symptom.is_shown(result) or not evidence.tally(job).passed:
                return False
        return True


def _good_sides(
    isolator: Isolator, found: Isolation, bad_end: Pins, suspect: str | None
) -> Iterator[tuple[Pins, Cell]]:
    """The good side of the boundary, or the nearest releases beyond it that are not yanked."""
    index = isolator.prober.index(isolator.cell(bad_end))

    def yanked(lock: Pins) -> list[VersionChange]:
        return [c for c in difference(lock, bad_end) if c.good and is_yanked(index, c.package, c.good)]

    def usable(change: VersionChange) -> list[str | None]:
        if change.good is None or not is_yanked(index, change.package, change.good):
            return [change.good]
        good, others = (
            Version(change.good),
            releases(index, change.package, as_of=isolator.cell(found.good).request.as_of),
        )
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


def _upgrades(
    isolator: Isolator, found: Isolation, bad_end: Pins, failure: str, install: bool
) -> Iterator[tuple[Pins, Cell]]:
    """Later releases, each with the rest of the bad end as far as its metadata allows."""
    culprits = {change.package: bad_end[change.package] for change in found.culprits if change.package in bad_end}
    python = {PYTHON: bad_end[PYTHON]} if PYTHON in bad_end else {}
    packages = mix(bad_end, {}, python)

    def asked(name: str, version: str) -> Pins:
        return {name: version} | ({} if name in culprits else culprits)

    def cell_with(name: str, version: str) -> Cell:
        cell = isolator.cell({**python, **asked(name, version)})
        pins = {n: v for n, v in asked(name, version).items() if n != PYTHON}
        requirements = cell.request.requirements + (tuple(map(FromIndex, packages)) if install else ())
        as_of, variant = cell.request.as_of or "today", f"{cell.variant}-upgrade"
        return replace(
            cell.asking(requirements=requirements, held=pins, preferred=packages, as_of=as_of), variant=variant
        )

    for name, version in cures(isolator.prober, isolator.cell(bad_end), culprits, failure, cell_with, isolator.judge):
        changes = difference(isolator.prober.pins(cell := cell_with(name, version)) or {}, bad_end)
        yield {**asked(name, version), **{c.package: c.good for c in changes if c.good and c.bad}}, cell
