"""Looks for differences in behaviour in an update that `check` or `bump` has found to be safe."""

from collections.abc import Collection

from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import KINDS, Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.prober import Prober
from pinproof.search.update.comparison import UpdateRun


def compare_behaviour(
    prober: Prober, update: UpdateRun, tolerance: Tolerance, kinds: Collection[Kind], *, follow_hints: bool
) -> list[Comparison]:
    """`kinds` are always compared. With `follow_hints`, so is whatever else seems to differ without tracing."""
    optional = [kind for kind in KINDS if kind != "value" and follow_hints]
    comparisons = []
    for pair in update.pairs if update.verdict == "safe" else ():
        old, new = pair.jobs.get(None, (None, None))
        if old and new and pair.changes and (kinds or optional):
            comparisons.append(Comparison(prober.engine, old, new, kinds, tolerance, optional).run())
    return comparisons
