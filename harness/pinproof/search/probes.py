"""Where the pure searches meet the engine: pins in, a verdict out, and no lock run twice."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pinproof.base.dependencies import FromIndex, unpinned
from pinproof.engine.session import Session
from pinproof.model.results import Result
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.algorithms.delta_debugging import Pins, difference, mix
from pinproof.search.algorithms.isolate import Isolation, isolate, releases_between
from pinproof.search.cells import cell_for
from pinproof.search.symptom import Symptom


@dataclass(frozen=True)
class Probed:
    cell: Cell
    result: Result
    # Run afresh, in a plain new environment and process.
    confirming: bool
    # Installed although metadata forbids it.
    forced: bool = False


class ProbeRunner:
    """Runs one cell at a time, and keeps each result in order."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.log: list[Probed] = []
        self._by_lock: dict[object, Probed] = {}

    def run(self, cell: Cell, *, confirming: bool = False) -> Result:
        job = self.session.lock(cell)
        # Cells that were asked for in different ways often come to the same lock.
        lock = frozenset(job.packages.items()) if isinstance(job, Job) else cell.id
        key = cell.target.path, cell.python, cell.device, lock
        known = self._by_lock.get(key)
        if known is None or (confirming and not known.confirming and isinstance(job, Job)):
            known = self._by_lock[key] = Probed(cell, self.session.run([cell], confirming=confirming)[0], confirming)
            self.log.append(known)
        return known.result

    def force(self, job: Job, *, confirming: bool = False) -> Result:
        known = self._by_lock.get(job.id)
        if known is None or (confirming and not known.confirming):
            result = self.session.finish([job], confirming=confirming)[0].result
            known = self._by_lock[job.id] = Probed(job.cell, result, confirming, forced=True)
            self.log.append(known)
        return known.result

    def pins(self, cell: Cell) -> dict[str, str] | None:
        """A cell's lock as pins that another cell can be held to. None if it has no lock."""
        job = self.session.lock(cell)
        if not isinstance(job, Job):
            return None
        local = {package.name for package in job.needs.local}
        suffix = "+cpu" if self.session.settings.torch_backend else ""  # The engine swaps these builds in itself.
        return {name: version.removesuffix(suffix) for name, version in job.packages.items() if name not in local}

    def is_cheap(self, cell: Cell) -> bool:
        """Whether it runs without fetching another 5 GB of torch."""
        job = self.session.lock(cell)
        if not isinstance(job, Job):
            return True
        torch = [wanted for wanted in job.wanted if wanted.name == "torch"]
        return all(map(self.session.store.has, torch)) or self.session.stored(job) is not None


@dataclass(frozen=True)
class Prober:
    """Judges sets of pins that lie between a good and a bad one."""

    runner: ProbeRunner
    base: Cell
    symptom: Symptom
    # As `cell_for` takes them.
    install: bool
    fallback: Mapping[str, str]

    def cell(self, pins: Pins) -> Cell:
        return cell_for(self.base, pins, install=self.install, fallback=self.fallback)

    def result(self, pins: Pins, *, confirming: bool = False) -> Result:
        return self.runner.run(self.cell(pins), confirming=confirming)

    def verdict(self, pins: Pins, *, confirming: bool = False) -> Verdict:
        return self.symptom.verdict(self.result(pins, confirming=confirming))

    def isolate(self, good: Pins, bad: Pins) -> Isolation:
        """The two ends are taken on trust. Nothing in the answer is confirmed yet."""
        history = self.runner.session.index.releases
        found = isolate(good, bad, self.verdict, history, self.together, lambda p: self.runner.is_cheap(self.cell(p)))
        return found if found.adjacent else replace(found, adjacent=self._only_forbidden_between(found))

    def _only_forbidden_between(self, found: Isolation) -> bool:
        """Where one culprit is between adjacent releases, a companion's releases that metadata allows on
        neither side of that step hide nothing."""
        history = self.runner.session.index.releases
        moved = [(c.package, c.good, c.bad) for c in found.culprits if c.good and c.bad]
        between = {name: releases_between(history, name, good, bad)[1:-1] for name, good, bad in moved}
        sides = ({**side, name: v} for name in between for v in between[name] for side in (found.good, found.bad))
        return not all(between.values()) and all(self.result(pins).outcome == "conflict" for pins in sides)

    def confirms(self, found: Isolation) -> bool:
        """Whether both sides of the boundary do the same again, in fresh and isolated processes."""
        verdicts = self.verdict(found.good, confirming=True), self.verdict(found.bad, confirming=True)
        return verdicts == ("good", "bad")

    def together(self, good: Pins, bad: Pins, names: frozenset[str]) -> frozenset[str]:
        """The named changes, and those that the resolver has to make with them."""
        changed = {change.package for change in difference(good, bad) if change.good and change.bad}
        while self.runner.pins(cell := self.cell(mix(good, bad, names))) is None:
            free = changed - names
            loose = replace(
                cell,
                pins={name: version for name, version in cell.pins.items() if name not in free},
                requirements=(*unpinned(cell.requirements, free), *map(FromIndex, sorted(free & {*cell.pins}))),
                held={name: version for name, version in cell.held.items() if name not in free},
                preferred={name: good[name] for name in free},
                as_of="today",
            )
            resolved = self.runner.pins(loose) or {}
            moved = {change.package for change in difference(good, resolved) if change.bad} & free
            if not moved:
                break
            names |= moved
        return names
