"""The one policy for flaky checks: what a count of failed and passed runs proves, and how many runs are due."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Standing = Literal["worse", "alike", "unsure"]

# The counts are looked at after every run, and each look is another chance to be fooled. So this is far below 1%.
RISK = 0.001
# A failure is set aside as old once the earlier pins have shown it this often in a row.
RUNS_OF_AN_OLD_FAILURE = 3
# The user saw the bad end fail, so it counts as passing only after this many runs.
RUNS_OF_A_DOUBTED_PASS = 5
# A failure that seems steady gets this many further runs: whole ones, or cheap ones of just a few checks.
SPARE_WHOLE_RUNS, SPARE_CHEAP_RUNS = 2, 4
# Two sides of a flaky check are called alike only after this many runs of each, and neither gets more than the most.
_FEWEST_ALIKE, MOST_RUNS = 10, 30
# In a grid, a rate is known well enough after this many runs.
_RUNS_FOR_A_RATE = 40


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


def weigh(old: Tally, new: Tally, most: int = MOST_RUNS) -> Standing | None:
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


def runs_to_clear(seen: Tally) -> int:
    """How often pins must pass to count as free of a failure that other pins have shown only at times."""
    return min(streak(seen.rate, RISK), 2 * MOST_RUNS)


def repeats_in_a_grid(stretches: int, are_cheap: bool) -> int:
    """The further runs for a failure that has looked steady. The more scattered it is, the likelier it is flaky."""
    return min(stretches * (6 if are_cheap else 2), 12)


def open_in_a_grid(tallies: Sequence[Tally]) -> tuple[list[int], list[int]]:
    """For a flaky failure, the positions of the cells that may have only passed, or only failed, by luck.

    With them come those whose runs would improve the estimate of its rate, which shortens the others' streaks.
    """
    mixed = pooled(tally for tally in tallies if tally.is_mixed)
    passes, fails = (streak(_at_least(rate, mixed.runs), RISK) for rate in (mixed.rate, 1 - mixed.rate))
    due = [n for n, t in enumerate(tallies) if not (t.is_mixed or t.void) and t.runs < (fails if t.failed else passes)]
    return due, [n for n, tally in enumerate(tallies) if tally.is_mixed and mixed.runs < _RUNS_FOR_A_RATE]


def _at_least(rate: float, runs: int) -> float:
    """A cautious value for a rate that was estimated from so few runs: one standard error less."""
    return max(rate - math.sqrt(rate * (1 - rate) / max(runs, 1)), 0.05)
