"""How much a count of failed and passed runs proves."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Standing = Literal["worse", "alike", "unsure"]

# The counts are looked at after every run, and each look is another chance to be fooled. So this is far below 1%.
RISK = 0.001
# A failure is set aside as old once the earlier pins have shown it this often in a row.
RUNS_OF_AN_OLD_FAILURE = 3
# Two sides are called alike only after this many runs of each.
_FEWEST_ALIKE = 10


@dataclass(frozen=True)
class Tally:
    """The runs of one lock that showed a failure, those that were free of it, and those that could not tell."""

    failed: int = 0
    passed: int = 0
    void: int = 0

    @property
    def runs(self) -> int:
        return self.failed + self.passed + self.void

    @property
    def is_mixed(self) -> bool:
        return bool(self.failed and self.passed)

    @property
    def rate(self) -> float:
        """The expected share of further runs that fail, by Laplace's rule. It is never 0 or 1."""
        return (self.failed + 1) / (self.failed + self.passed + 2)

    def __str__(self) -> str:
        return f"{self.failed} of {self.runs} run{'s' * (self.runs != 1)}"


def pooled(tallies: Iterable[Tally]) -> Tally:
    listed = list(tallies)
    return Tally(sum(each.failed for each in listed), sum(each.passed for each in listed))


def by_luck(old: Tally, new: Tally) -> float:
    """The chance that `new` gets this many of the failures or more, if both fail as often. This is Fisher's test."""
    failed, old_runs, new_runs = old.failed + new.failed, old.failed + old.passed, new.failed + new.passed
    ways = sum(math.comb(new_runs, n) * math.comb(old_runs, failed - n) for n in range(new.failed, failed + 1))
    return ways / math.comb(old_runs + new_runs, failed)


def weigh(old: Tally, new: Tally, most: int) -> Standing | None:
    """Whether a flaky failure is more frequent on the new side. None asks for more runs, up to `most` of each."""
    luck, runs = by_luck(old, new), min(old.runs, new.runs)
    if luck < RISK:
        return "worse"
    if old.failed and runs >= _FEWEST_ALIKE and luck > (0.05 if runs >= most else 0.3):
        # A check that used to pass at times, and that was never seen to pass again, is not cleared.
        return "alike" if new.passed or not old.passed else "unsure"
    return "unsure" if runs >= most else None


def streak(rate: float, risk: float) -> int:
    """How many runs it takes before something that happens at this rate is missed with less than this chance."""
    return math.ceil(math.log(risk) / math.log(1 - rate))


def at_least(rate: float, runs: int) -> float:
    """A cautious value for a rate that was estimated from so few runs: one standard error less."""
    return max(rate - math.sqrt(rate * (1 - rate) / max(runs, 1)), 0.05)
