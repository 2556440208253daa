"""How sure a search is of its culprit, as a number and in words."""

import math

from pinproof.search.flakiness.jury import Conclusion


def confidence(conclusion: Conclusion) -> float:
    """It is rounded down, since no number of runs gives certainty."""
    return min(math.floor((1 - conclusion.luck) * 1000), 999) / 1000


def how_sure(conclusion: Conclusion) -> str:
    seen = f"It failed in {conclusion.bad} on the bad side of the boundary, and in {conclusion.good} on the good side."
    is_flaky = conclusion.bad.passed or conclusion.good.failed
    lead = "It is flaky, and" if is_flaky else "If it were flaky,"
    return f"{seen} {lead} luck alone would give such runs at most {1 - confidence(conclusion):.1%} of the time."
