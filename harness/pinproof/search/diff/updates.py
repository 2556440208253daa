"""Looks for differences in behaviour in an update that `check` or `bump` has found to be safe."""

from collections.abc import Collection, Iterator

from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import KINDS, Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.trail import name_culprits
from pinproof.search.sides import Pair
from pinproof.search.update.comparison import UpdateRun


def compare_behaviour(update: UpdateRun, tolerance: Tolerance, kinds: Collection[Kind]) -> list[Comparison]:
    return [comparison for _, comparison in _compared(update, tolerance, kinds)] if kinds else []


def review_behaviour(update: UpdateRun, tolerance: Tolerance, kinds: Collection[Kind]) -> list[Comparison]:
    """Compare `kinds` and all others that need no tracing, and name the pins behind what differs."""
    compared = list(_compared(update, tolerance, kinds, optional=[kind for kind in KINDS if kind != "value"]))
    for pair, comparison in compared:
        name_culprits(comparison, pair, named=())
    return [comparison for _, comparison in compared]


def _compared(
    update: UpdateRun, tolerance: Tolerance, kinds: Collection[Kind], optional: Collection[Kind] = ()
) -> Iterator[tuple[Pair, Comparison]]:
    for pair in update.pairs if update.verdict == "safe" else ():
        old, new = pair.jobs.get(None, (None, None))
        if old and new and pair.changes:
            yield pair.sides, Comparison(pair.sides.prober.pipeline, old, new, kinds, tolerance, optional).run()
