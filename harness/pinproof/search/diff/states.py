"""A target in the two states that the user has typed, and the cells that lie between them."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from pinproof.base.errors import CouldNotTell
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference
from pinproof.search.bisect import ends
from pinproof.search.bisect.ends import End
from pinproof.search.bisect.forbidden import admit_forbidden
from pinproof.search.cells import cell_for
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.trail import name_culprits
from pinproof.search.prober import Prober
from pinproof.search.releases import PYTHON


class States:
    def __init__(
        self, prober: Prober, template: Cell, fixed: Collection[str], base: End, head: End, *, regardless: bool = False
    ) -> None:
        """`fixed` names the packages that --pin holds in both states. Bad input is raised here.

        With `regardless`, a state that metadata forbids is installed all the same, as in any bisection.
        """
        self.prober, self.named = prober, list(head.versions)
        self.cells = [ends.cell_of(end, template, fixed, prober) for end in (base, head)]
        self.notes = admit_forbidden(prober, self.cells) if regardless else []
        self.ends = ends.with_ages(base, self.cells[0], prober), ends.with_ages(head, self.cells[1], prober)
        self._template = prober.between(replace(template, python=self.cells[0].python), *self.cells)
        self.index = prober.index(self._template)
        self.base, self.head = map(self.pins, self.cells)
        # A lock installs all that it lists. Under a date or a version, a package is there only if something needs it.
        self.installs_all = bool(base.file or head.file or (base.versions.keys() ^ head.versions.keys()) - {PYTHON})

    @property
    def changes(self) -> list[VersionChange]:
        return difference(self.base, self.head)

    @property
    def suspect(self) -> VersionChange | None:
        """The one package in whose version the states differ, as they were typed."""
        base, head = (end.versions for end in self.ends)
        named = difference(base, head) if base and head else []
        return named[0] if len(named) == 1 and named[0].good and named[0].bad else None

    def compare(self, kinds: Collection[Kind], tolerance: Tolerance) -> Comparison:
        jobs = []
        for end, cell in zip(self.ends, self.cells, strict=True):
            job = self.prober.lock(cell)
            if not isinstance(job, Job):
                raise CouldNotTell(f"{end.option} has no lock for {cell.target.name} ({job.outcome}): {job.reason}")
            jobs.append(job)
        return Comparison(self.prober.engine, jobs[0], jobs[1], kinds, tolerance).run()

    def name_culprits(self, comparison: Comparison) -> None:
        cell = self.cell_between(self.base, self.head)
        name_culprits(self.prober, comparison, cell, self.base, self.head, self.named)

    def in_era(self, package: str, version: str) -> Cell:
        return ends.in_era(self._template, {**self.ends[0].versions, package: version}, self.prober)

    def cell_between(self, good: Pins, bad: Pins) -> Callable[[Pins], Cell]:
        """Makes the cell for any mix of these two sets of pins."""
        base, head = self.ends
        named = {name: good[name] for name in base.versions.keys() & head.versions.keys() - {PYTHON}}
        template = replace(self._template, pins={**self._template.pins, **named})
        return partial(cell_for, template, install=self.installs_all, fallback={**good, **bad})

    def pins(self, cell: Cell) -> Pins:
        """Where the states differ in it, Python is one more package that may be the culprit."""
        pins = self.prober.pins(cell)
        has_python = pins is not None and self.cells[0].python != self.cells[1].python
        return {**(pins or {}), **({PYTHON: cell.python} if has_python else {})}
