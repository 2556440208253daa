"""Makes the two ends that the user has typed into a pair of sides, and says in which direction they lie."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from pinproof.base.errors import InputError
from pinproof.plan.cells import Cell
from pinproof.plan.lock_request import RequestFields
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference
from pinproof.search.algorithms.isolate import releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.ends import End
from pinproof.search.isolator import Isolator, announce_line
from pinproof.search.prober import Prober
from pinproof.search.releases import PYTHON, history
from pinproof.search.sides import Pair, Side

Direction = Literal["broke", "fixed"]


class Span:
    def __init__(
        self, prober: Prober, template: Cell, fixed: Collection[str], good: End, bad: End, *, to_bisect: bool
    ) -> None:
        """`fixed` names the packages that --pin holds at both ends. Bad input is raised here.

        Ends `to_bisect` must differ, and one that metadata forbids is installed all the same.
        """
        self.prober = prober
        sides = [ends.side_of(end, template, fixed, prober) for end in (good, bad)]
        # What differs between the ends as they were typed. None unless both were given as versions.
        typed = ({**end.versions, PYTHON: side.cell.python} for end, side in zip((good, bad), sides, strict=True))
        self.typed = difference(*typed) if good.versions and bad.versions else None
        if to_bisect and (self.typed == [] or replace(good, option="") == replace(bad, option="")):
            raise InputError("--good and --bad are the same, so there is nothing between them.")
        self._shared = {name: v for name, v in good.versions.items() if name in bad.versions and name != PYTHON}
        template = replace(template.asking(pins={**template.pins, **self._shared}), python=sides[0].cell.python)
        for side in sides:
            template = template.with_overrides(side.cell.request.needs.overrides)
        forbidden = [side.refusal if side.refusal and side.refusal.outcome == "conflict" else None for side in sides]
        self._is_good_allowed = not sides[0].refusal
        if is_forced := to_bisect and any(forbidden):
            # The user has installed that end regardless, and so will the probes.
            anyway = RequestFields(allow_conflicts=True, fallback=sides[0].lock or sides[1].lock)
            template = template.asking(**anyway)
            sides = [Side.of(prober, side.cell.asking(**anyway), template, side.file) for side in sides]
        self.notes = [
            f"Metadata forbids the {name} end, so it was installed regardless, as pip would: {refusal.reason}"
            for name, side, refusal in zip(("good", "bad"), sides, forbidden, strict=True)
            if is_forced and refusal and side.lock
        ]
        self.ends = ends.with_ages(good, sides[0], prober), ends.with_ages(bad, sides[1], prober)
        self.cells = [side.cell for side in sides]
        installs_all = bool(good.file or bad.file or (good.versions.keys() ^ bad.versions.keys()) - {PYTHON})
        self.pair = Pair(prober, sides[0], replace(sides[1], template=template), installs_all)
        self.good, self.bad = self.pair.locks
        self.index = prober.index(self.pair.template)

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
            return ends.in_era(self.pair.template, {**self._shared, name: version}, self.prober)

        good, bad = map(candidate, search(versions, candidate))
        return self.pins(good), self.pins(bad)

    def allowed(self, isolator: Isolator) -> Isolator:
        """No way out may be one that metadata forbids, unless the good end is forbidden too."""

        def cell(pins: Pins) -> Cell:
            is_strict = self._is_good_allowed and pins != self.bad
            return isolator.cell(pins).asking(allow_conflicts=False) if is_strict else isolator.cell(pins)

        return replace(isolator, cell=cell)

    def pins(self, cell: Cell) -> Pins:
        return self.pair.pins(self.prober.pins(cell) or {}, cell)
