"""Folds several runs of one cell into one outcome for each check."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from pinproof.model.results import FAILURES, WORST_FIRST, Check


def fold_repeats(attempts: Sequence[Sequence[Check]]) -> list[Check]:
    """A check whose attempts disagree is flaky. An `error` is no evidence, so it disagrees with nothing."""
    if len(attempts) == 1:
        return list(attempts[0])
    by_name: dict[str, list[Check]] = {}
    for check in (check for attempt in attempts for check in attempt):
        by_name.setdefault(check.name, []).append(check)
    folded = []
    for checks in by_name.values():
        counts = Counter(check.outcome for check in checks)
        shown = min(checks, key=lambda check: WORST_FIRST.index(check.outcome))
        # A failure to import or to exit is listed only when it happens.
        came_and_went = len(checks) < len(attempts) and shown.outcome in FAILURES
        if came_and_went or len(counts.keys() - {"error"}) > 1:
            tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in WORST_FIRST if counts[outcome])
            shown = replace(shown, outcome="flaky", expected=False, reason=f"{tally} in {len(attempts)} runs")
        folded.append(replace(shown, repeats=dict(counts)))
    return folded
