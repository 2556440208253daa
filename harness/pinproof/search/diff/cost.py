"""Decides from pairs of runs whether the head takes more time or memory than the base."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev
from typing import Literal

from pinproof.search.diff.journal import Journal
from pinproof.search.diff.model import Difference

Resource = Literal["time", "memory"]
RESOURCES: tuple[Resource, ...] = ("time", "memory")

# A rise counts if it is at least this ratio and this amount, and if its whole interval lies above `_SURELY_OVER`.
LEAST_RATIO, _SURELY_OVER = 1.25, 1.1
_LEAST_RISE = {"time": 0.1, "memory": 20e6}
# Less than this cannot be measured, and would make a ratio meaningless.
_RESOLUTION = {"time": 0.01, "memory": 1e6}
# Student's t for a 99.9% interval, by the number of pairs. It is so wide because each pair is a new chance to err.
_STUDENT = {4: 12.924, 5: 8.610, 6: 6.869, 7: 5.959, 8: 5.408, 9: 5.041, 10: 4.781, 11: 4.587, 12: 4.437}
MOST_PAIRS = max(_STUDENT)


@dataclass(frozen=True)
class Measurement:
    resource: Resource
    base: Sequence[Journal]
    head: Sequence[Journal]

    @property
    def ratio(self) -> float:
        return math.exp(fmean(self._log_ratios))

    @property
    def interval(self) -> tuple[float, float] | None:
        logs = self._log_ratios
        if len(logs) not in _STUDENT:
            return None
        margin = math.exp(_STUDENT[len(logs)] * stdev(logs) / math.sqrt(len(logs)))
        return self.ratio / margin, self.ratio * margin

    @property
    def verdict(self) -> Literal["no rise", "rise", "undecided"]:
        rise = self.work(self.head) - self.work(self.base)
        # Work that a library has only put off from its import to its first use is no rise. One pair cannot show that,
        # because a first run may also compile what it imports.
        rise += min(0, self._imports(self.head) - self._imports(self.base)) if self.head[1:] else 0
        if self.ratio < LEAST_RATIO or rise < _LEAST_RISE[self.resource]:
            return "no rise"
        return "rise" if self.interval and self.interval[0] > _SURELY_OVER else "undecided"

    def work(self, runs: Sequence[Journal]) -> float:
        return median(self._work(run) for run in runs)

    def shown(self, runs: Sequence[Journal]) -> str:
        return f"{self._amount(self.work(runs))}, and {self._amount(self._imports(runs))} for start-up and imports"

    def difference(self, base_profile: Journal, head_profile: Journal) -> Difference:
        """The two profiles say which line has gained most."""
        old, new = (
            {place: getattr(cost, self.resource) for place, cost in profile.by_line.items()}
            for profile in (base_profile, head_profile)
        )
        place = max(new, key=lambda place: new[place] - old.get(place, 0), default=None)
        file, cell, line = place or (None, None, None)
        low, high = self.interval or (0, 0)
        what = "CPU time" if self.resource == "time" else "peak memory"
        summary = f"{self.ratio:.1f} times the {what} ({low:.1f} to {high:.1f}, in {len(self.head)} pairs of runs)"
        if place:
            summary += f"; this line went from {self._amount(old.get(place, 0))} to {self._amount(new[place])}"
        return Difference(
            kind=self.resource,
            file=file,
            cell=cell,
            line=line,
            base=self.shown(self.base),
            head=self.shown(self.head),
            summary=summary,
            ratio=round(self.ratio, 2),
            interval=(round(low, 2), round(high, 2)),
        )

    def is_nearer_head(self, run: Journal) -> bool:
        return self._work(run) > math.sqrt(self.work(self.base) * self.work(self.head))

    @property
    def _log_ratios(self) -> list[float]:
        return [math.log(self._work(new) / self._work(old)) for old, new in zip(self.base, self.head, strict=True)]

    def _work(self, run: Journal) -> float:
        return float(max(getattr(run.work, self.resource), _RESOLUTION[self.resource]))

    def _imports(self, runs: Sequence[Journal]) -> float:
        return float(min(getattr(run.imports, self.resource) for run in runs))

    def _amount(self, number: float) -> str:
        return f"{number:.2f} s" if self.resource == "time" else f"{number / 1e6:,.0f} MB"
