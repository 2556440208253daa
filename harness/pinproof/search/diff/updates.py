"""Looks for differences in behaviour in an update that `check` or `bump` has found to be safe."""

from collections.abc import Collection, Iterator

from pinproof.run.job import Job
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import KINDS, Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.trail import name_culprits
from pinproof.search.prober import Prober
from pinproof.search.update.comparison import OldAndNew, UpdateRun


def compare_behaviour(
    prober: Prober, update: UpdateRun, tolerance: Tolerance, kinds: Collection[Kind]
) -> list[Comparison]:
    return [Comparison(prober.pipeline, old, new, kinds, tolerance).run() for _, old, new in _safe(update) if kinds]


def review_behaviour(
    prober: Prober, update: UpdateRun, tolerance: Tolerance, kinds: Collection[Kind]
) -> Iterator[Comparison]:
    """Compare `kinds` and all others that need no tracing, and name the pins behind what differs."""
    untraced = [kind for kind in KINDS if kind != "value"]
    for pair, old, new in _safe(update):
        comparison = Comparison(prober.pipeline, old, new, kinds, tolerance, optional=untraced).run()
        name_culprits(prober, comparison, pair.sides, named=())
        yield comparison


def _safe(update: UpdateRun) -> Iterator[tuple[OldAndNew, Job, Job]]:
    for pair in update.pairs if update.verdict == "safe" else ():
        old, new = pair.jobs.get(None, (None, None))
        if old and new and pair.changes:
            yield pair, old, new
