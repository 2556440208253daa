"""A target at the two ends that the user has typed, and the cells that lie between them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from pinproof.base.errors import InputError
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference, mix
from pinproof.search.algorithms.isolate import releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.ends import End
from pinproof.search.bisect.forbidden import admit_forbidden
from pinproof.search.cells import cell_for
from pinproof.search.isolator import announce_line, shared_extras
from pinproof.search.prober import Prober
from pinproof.search.releases import PYTHON, history

Direction = Literal["broke", "fixed"]


class Span:
    def __init__(
        self, prober: Prober, template: Cell, fixed: Collection[str], good: End, bad: End, *, to_bisect: bool
    ) -> None:
        """`fixed` names the packages that --pin holds at both ends. Bad input is raised here.

        Ends `to_bisect` must differ, and one that metadata forbids is installed all the same.
        """
        self.prober = prober
        self.cells = [ends.cell_of(end, template, fixed, prober) for end in (good, bad)]
        # What differs between the ends as they were typed. None unless both were given as versions.
        typed = map(self._with_python, (good.versions, bad.versions), self.cells)
        self.typed = difference(*typed) if good.versions and bad.versions else None
        if to_bisect and (self.typed == [] or replace(good, option="") == replace(bad, option="")):
            raise InputError("--good and --bad are the same, so there is nothing between them.")
        self.notes = admit_forbidden(prober, self.cells) if to_bisect else []
        self.ends = ends.with_ages(good, self.cells[0], prober), ends.with_ages(bad, self.cells[1], prober)
        # The lock of each end, or nothing if it has none.
        self.good, self.bad = map(self.pins, self.cells)
        # A lock installs all that it lists. Under a date or a version, a package is there only if something needs it.
        self.installs_all = bool(good.file or bad.file or (good.versions.keys() ^ bad.versions.keys()) - {PYTHON})
        template = replace(template, python=self.cells[0].python)
        for cell in self.cells:
            template = template.with_overrides(cell.needs.overrides)
        template = prober.between(template, *self.cells)
        self.index = prober.index(template)
        self._shared = {name: v for name, v in good.versions.items() if name in bad.versions and name != PYTHON}
        self._template = replace(template, pins={**template.pins, **self._shared})

    @property
    def changes(self) -> list[VersionChange]:
        return difference(self.good, self.bad)

    @property
    def suspect(self) -> str | None:
        """The one package in whose version the ends differ, as they were typed."""
        typed = self.typed or []
        return typed[0].package if len(typed) == 1 and typed[0].good and typed[0].bad else None

    def direction(self, changes: Sequence[VersionChange], otherwise: Direction = "broke") -> Direction:
        """The search is for a fix if the good end is the newer one."""
        good, bad = self.ends
        if good.moment and bad.moment:
            return "fixed" if good.moment > bad.moment else "broke"
        moves = [(good.age_of(c.package, c.good), bad.age_of(c.package, c.bad)) for c in changes if c.good and c.bad]
        newer = sum(1 if of_good > of_bad else -1 for of_good, of_bad in moves if of_good and of_bad)
        return "fixed" if newer > 0 else "broke" if newer < 0 else otherwise

    def edge(self, search: Callable[[list[str], Callable[[str], Cell]], tuple[str, str]]) -> tuple[Pins, Pins]:
        """The locks on both sides of the suspect's boundary, or without a suspect those of the ends.

        `search` is given the suspect's releases, and the cell that has a release with the dependencies of its time.
        """
        if not (self.suspect and self.typed):
            return self.good, self.bad
        name, change = self.suspect, self.typed[0]
        versions = releases_between(partial(history, self.index), name, change.good or "", change.bad or "")
        announce_line(self.prober, name, versions)

        def candidate(version: str) -> Cell:
            return ends.in_era(self._template, {**self._shared, name: version}, self.prober)

        good, bad = map(candidate, search(versions, candidate))
        return self.pins(good), self.pins(bad)

    def cell_between(self, good: Pins, bad: Pins) -> Callable[[Pins], Cell]:
        """Makes the cell for any mix of these two sets of pins."""
        extras = shared_extras(*map(partial(ends.file_of, prober=self.prober), self.ends, self.cells))
        template = replace(self._template, requirements=self._template.requirements + extras)
        return partial(cell_for, template, install=self.installs_all, fallback={**good, **bad})

    def pins(self, cell: Cell) -> Pins:
        pins = self.prober.pins(cell)
        return {} if pins is None else self._with_python(pins, cell)

    def _with_python(self, pins: Pins, cell: Cell) -> Pins:
        """Where the ends differ in it, Python is one more package that may be the culprit."""
        python = {PYTHON: cell.python} if self.cells[0].python != self.cells[1].python else {}
        return mix(pins, python, [PYTHON])
