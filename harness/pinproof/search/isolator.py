"""Connects the pure search for culprits to the prober, the resolver and the index."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pinproof.base.dependencies import FromIndex, unpinned
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.algorithms.delta_debugging import Pins, difference, mix
from pinproof.search.algorithms.isolate import Isolation, isolate, releases_between
from pinproof.search.prober import Prober


@dataclass(frozen=True)
class Isolator:
    prober: Prober
    # The cell that stands for a set of pins.
    cell: Callable[[Pins], Cell]
    # Says whether a cell shows the problem. Its second argument asks for a confirming run.
    judge: Callable[[Cell, bool], Verdict]

    def verdict(self, pins: Pins, confirming: bool = False) -> Verdict:
        return self.judge(self.cell(pins), confirming)

    def isolate(self, good: Pins, bad: Pins) -> Isolation:
        """The two ends are taken on trust, and the boundary that is found still has to be confirmed."""
        history = self.prober.engine.index.releases
        found = isolate(good, bad, self.verdict, history, self._together, lambda p: self.prober.is_cheap(self.cell(p)))
        return found if found.adjacent else replace(found, adjacent=self._only_conflicts_between(found))

    def confirms(self, found: Isolation) -> bool:
        """Whether both sides of the boundary do the same again, in fresh and isolated processes."""
        return [self.verdict(pins, confirming=True) for pins in (found.good, found.bad)] == ["good", "bad"]

    def _only_conflicts_between(self, found: Isolation) -> bool:
        """Whether one culprit has no release in between, and metadata forbids those of the others on both sides."""
        history = self.prober.engine.index.releases
        moved = [(c.package, c.good, c.bad) for c in found.culprits if c.good and c.bad]
        between = {name: releases_between(history, name, good, bad)[1:-1] for name, good, bad in moved}
        sides = ({**side, name: v} for name in between for v in between[name] for side in (found.good, found.bad))
        return not all(between.values()) and all(self.prober.run(self.cell(p)).outcome == "conflict" for p in sides)

    def _together(self, good: Pins, bad: Pins, names: frozenset[str]) -> frozenset[str]:
        """The named changes, and those that the resolver has to make with them."""
        changed = {change.package for change in difference(good, bad) if change.good and change.bad}
        while self.prober.pins(cell := self.cell(mix(good, bad, names))) is None:
            free = changed - names
            loose = replace(
                cell,
                pins={name: version for name, version in cell.pins.items() if name not in free},
                requirements=(*unpinned(cell.requirements, free), *map(FromIndex, sorted(free & {*cell.pins}))),
                held={name: version for name, version in cell.held.items() if name not in free},
                preferred={name: good[name] for name in free},
                as_of="today",
            )
            resolved = self.prober.pins(loose) or {}
            moved = {change.package for change in difference(good, resolved) if change.bad} & free
            if not moved:
                break
            names |= moved
        return names
