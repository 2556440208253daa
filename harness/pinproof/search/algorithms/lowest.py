"""The search for the lowest releases that work together. It knows only the releases and what an oracle answers.

It goes up from the floors and not down from the newest releases. Coupled packages come out together, and their
metadata often does not say so, so one old release among new ones would fail although its floor is true.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Protocol, TypeVar

from pinproof.search.algorithms.boundary import Verdict, boundary
from pinproof.search.algorithms.delta_debugging import Pins
from pinproof.search.algorithms.isolate import timeline

_Trouble = TypeVar("_Trouble")

# Each package's releases from its floor up, with the time at which each came out.
Lines = Mapping[str, Mapping[str, datetime | None]]
# Some releases of each package, lowest first. They stand for the newest of them that can be installed together.
Reach = Mapping[str, Sequence[str]]
# A package and a release to move it to.
_Move = tuple[str, str]

# `boundary` looks for where things turn bad, and here they turn good.
_OPPOSITE: dict[Verdict, Verdict] = {"good": "bad", "bad": "good", "untestable": "untestable"}


class FloorOracle(Protocol[_Trouble]):
    def trouble(self, pins: Pins) -> _Trouble | None:
        """The first thing that is wrong with these pins."""

    def probe_for(self, trouble: _Trouble, pins: Pins) -> Callable[[Reach], Verdict]:
        """A function that says `bad` where the trouble of these pins is still there, and `good` where it is gone."""


def raised(lines: Lines, pins: Pins, oracle: FloorOracle[_Trouble]) -> Pins | None:
    """Pins, none lower than the given ones, in which the oracle saw no trouble. None if no such pins were found.

    All packages move forward together, in the order in which their releases came out, and a bisection finds the one
    release that ends a trouble. Only that package is raised. So each trouble costs about log2 of the number of all
    releases, however many packages there are.
    """
    return _Ascent(lines, oracle).onward_from(pins)


class _Ascent:
    def __init__(self, lines: Lines, oracle: FloorOracle[_Trouble]) -> None:
        self._oracle = oracle
        self._versions = {name: list(line) for name, line in lines.items()}
        self._timeline = timeline(
            {name: {v: date.timestamp() if date else -math.inf for v, date in lines[name].items()} for name in lines}
        )
        self._probed: set[_Move] = set()

    def onward_from(self, pins: Pins) -> Pins | None:
        if (trouble := self._oracle.trouble(pins)) is None:
            return pins
        probe = self._oracle.probe_for(trouble, pins)
        while step := self._ending(pins, probe):
            name, version = step
            if (found := self.onward_from({**pins, name: version})) is not None:
                return found
            # That release only hid the trouble behind another, which no release ends. It and all later ones are left
            # out from now on, so that the search does not walk into them again.
            del self._versions[name][self._versions[name].index(version) :]
        return None

    def _ending(self, pins: Pins, probe: Callable[[Reach], Verdict]) -> _Move | None:
        """The step after which a trouble is gone. None if both the last step and the middle one still have it."""
        above = {name: set(versions[versions.index(pins[name]) + 1 :]) for name, versions in self._versions.items()}
        steps = [(name, version) for name, version in self._timeline if version in above[name]]

        @cache
        def after(count: int) -> Verdict:
            reach = {name: [version] for name, version in pins.items()}
            for name, version in steps[:count]:
                reach[name].append(version)
            self._probed.add(steps[count - 1])
            return _OPPOSITE[probe(reach)]

        if not (end := next((each for each in (len(steps), len(steps) // 2) if each and after(each) != "good"), 0)):
            return None
        # Steps that were run for an earlier trouble cost nothing, so they narrow the search first.
        known = [count for count in range(1, end) if steps[count - 1] in self._probed]
        start, end = boundary([0, *known, end], after)
        return steps[boundary(range(start, end + 1), after)[1] - 1]


def lowered(lines: Lines, pins: Pins, trouble: Callable[[Pins], Hashable | None]) -> Pins:
    """Take back what the ascent raised too far. The given pins must have no trouble, and the returned ones have none.

    In the end, each package is at its floor, or else has a trouble both there and one release below its version.
    """
    floors = {name: next(iter(line)) for name, line in lines.items()}
    if pins == floors or trouble(floors) is None:
        return floors
    while True:
        before = pins
        for name, line in lines.items():
            upto = list(line)[: list(line).index(pins[name]) + 1]
            pins = _first_without(trouble, [{**pins, name: version} for version in upto])
        if pins == before:
            return pins


def _first_without(trouble: Callable[[Pins], Hashable | None], line: Sequence[Pins]) -> Pins:
    """The last of the line is known to have no trouble. A trouble that two releases share is taken to lie between."""
    start, last = 0, len(line) - 1
    while start < last and (followed := trouble(line[start])) is not None:
        if trouble(line[last - 1]) == followed:
            return line[last]
        start = boundary(range(start, last), lambda n: "good" if trouble(line[n]) == followed else "bad")[1]
    return line[start]
