"""Compares a target in two states, and finds the pins or the release behind what differs."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import partial

from pinproof.base.errors import CouldNotTell
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.boundary import Verdict, boundary
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference
from pinproof.search.algorithms.isolate import Isolation, releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.bisection import Direction, direction_of
from pinproof.search.bisect.ends import End
from pinproof.search.cells import cell_for
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.cost import RESOURCES
from pinproof.search.diff.model import Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.isolator import Isolator
from pinproof.search.prober import Prober
from pinproof.search.releases import PYTHON, history, why_yanked


@dataclass(frozen=True)
class Probe:
    pins: Pins
    verdict: Verdict


class States:
    def __init__(self, prober: Prober, template: Cell, fixed: Collection[str], base: End, head: End) -> None:
        """`fixed` names the packages that --pin holds in both states. Bad input is raised here."""
        self._prober, self._ends = prober, (base, head)
        self._cells = [ends.cell_of(end, template, fixed, prober) for end in self._ends]
        self._template = replace(template, python=self._cells[0].python)
        self.base, self.head = map(self._pins, self._cells)
        self.probes: list[Probe] = []

    @property
    def changes(self) -> list[VersionChange]:
        return difference(self.base, self.head)

    def direction(self, culprits: list[VersionChange]) -> Direction:
        return direction_of(*self._ends, culprits or self.changes)

    def yanked(self, culprits: list[VersionChange]) -> dict[str, str]:
        releases = [
            (change.package, version) for change in culprits for version in (change.good, change.bad) if version
        ]
        reasons = {" ".join(release): why_yanked(self._prober.engine.index, *release) for release in releases}
        return {release: reason for release, reason in reasons.items() if reason is not None}

    def compare(self, kinds: Collection[Kind], tolerance: Tolerance) -> Comparison:
        return self._compare(self._cells, kinds, tolerance)

    def culprits(self, comparison: Comparison) -> list[VersionChange]:
        """The changed pins behind the first difference of each kind. Output is taken to follow from a value."""
        firsts: dict[Kind, Hashable] = {}
        for kind, key in comparison.differences:
            firsts.setdefault(kind, key)
        if "value" in firsts:
            firsts.pop("output", None)
        found: list[VersionChange] = []
        for kind, key in firsts.items():
            isolator = self._isolator(comparison, kind, key, self.base, self.head)
            library = (comparison.differences[kind, key].called or "").partition(".")[0]
            suspects = list(dict.fromkeys([library, *self._ends[1].versions]))
            isolation = isolator.fewest_changes(self.base, self.head, suspects)
            # A value is the same in every run, so one probe settles it. A measurement is not.
            is_measured = kind in RESOURCES and isolation.culprits != self.changes
            if is_measured and not self._holds_up(isolator, isolation, comparison, kind, key):
                comparison.notes.append(f"no one of the changed pins could be shown to cause the rise in {kind}")
            else:
                found += sorted(isolation.culprits, key=lambda change: change.package not in suspects)
        return list(dict.fromkeys(found))

    def release(self, comparison: Comparison) -> Isolation | None:
        """The adjacent releases between which the first difference appears. None if that does not hold up."""
        kind, key = next(iter(comparison.differences))
        good, bad = self.base, self.head
        base, head = (end.versions for end in self._ends)
        named = difference(base, head) if base and head else []
        if len(named) == 1 and (change := named[0]).good and change.bad:
            # Each release of the one named package is tried with the dependencies of its own time.
            releases = partial(history, self._prober.engine.index)
            versions = releases_between(releases, change.package, change.good, change.bad)

            def candidate(version: str) -> Cell:
                return ends.in_era(self._template, {**base, change.package: version}, self._prober)

            edge = boundary(
                versions,
                lambda version: self._judge(comparison, kind, key, candidate(version)),
                lambda version: self._prober.is_cheap(candidate(version)),
            )
            good, bad = (self._pins(candidate(version)) for version in edge)
        isolator = self._isolator(comparison, kind, key, good, bad)
        isolation = isolator.isolate(good, bad)
        is_compared = (isolation.good, isolation.bad) == (self.base, self.head)
        return isolation if is_compared or self._holds_up(isolator, isolation, comparison, kind, key) else None

    def _isolator(self, comparison: Comparison, kind: Kind, key: Hashable, good: Pins, bad: Pins) -> Isolator:
        base, head = self._ends
        # A lock installs all that it lists. Under a date or a version, a package is there only if something needs it.
        install = bool(base.file or head.file or (base.versions.keys() ^ head.versions.keys()) - {PYTHON})
        named = {name: good[name] for name in base.versions.keys() & head.versions.keys() - {PYTHON}}
        template = replace(self._template, pins={**self._template.pins, **named})
        cell = partial(cell_for, template, install=install, fallback={**good, **bad})
        return Isolator(self._prober, cell, partial(self._judge, comparison, kind, key))

    def _judge(self, comparison: Comparison, kind: Kind, key: Hashable, cell: Cell) -> Verdict:
        job = self._prober.lock(cell)
        verdict = comparison.probe(job, kind, key) if isinstance(job, Job) else "untestable"
        self.probes.append(Probe(self._pins(cell) or {**cell.held, **cell.pins}, verdict))
        return verdict

    def _holds_up(self, isolator: Isolator, found: Isolation, first: Comparison, kind: Kind, key: Hashable) -> bool:
        again = self._compare([isolator.cell(found.good), isolator.cell(found.bad)], [kind], first.tolerance)
        return kind in again.findings and again.findings[kind].shows(key)

    def _compare(self, cells: list[Cell], kinds: Collection[Kind], tolerance: Tolerance) -> Comparison:
        jobs = []
        for end, cell in zip(self._ends, cells, strict=True):
            job = self._prober.lock(cell)
            if not isinstance(job, Job):
                raise CouldNotTell(f"{end.option} has no lock for {cell.target.name} ({job.outcome}): {job.reason}")
            jobs.append(job)
        return Comparison(self._prober.engine, jobs[0], jobs[1], kinds, tolerance).run()

    def _pins(self, cell: Cell) -> Pins:
        """Where the states differ in it, Python is one more package that may be the culprit."""
        pins = self._prober.pins(cell)
        has_python = pins is not None and self._cells[0].python != self._cells[1].python
        return {**(pins or {}), **({PYTHON: cell.python} if has_python else {})}
