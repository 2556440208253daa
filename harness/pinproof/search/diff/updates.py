"""Looks for differences in behaviour in an update that `check` or `bump` has found to be safe."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pinproof.base.errors import InputError
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import KINDS, Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.trail import name_culprits
from pinproof.search.sides import Pair
from pinproof.search.update.comparison import UpdateRun


@dataclass(frozen=True)
class FailOn:
    """The kinds of difference that count against an update."""

    kinds: Sequence[Kind]
    tolerance: Tolerance

    @classmethod
    def parse(cls, text: str | None, tolerance: float) -> "FailOn":
        """Read the values of --fail-on and --tolerance."""
        words = [] if text is None else [word.strip() for word in text.split(",")]
        for word in words:
            if word not in KINDS:
                raise InputError(f"--fail-on: {word!r} is no kind of difference. The kinds are {', '.join(KINDS)}.")
        return cls([kind for kind in KINDS if kind in words], Tolerance(tolerance))

    def compare(self, update: UpdateRun) -> list[Comparison]:
        return [comparison for _, comparison in self._compared(update, optional=())] if self.kinds else []

    def review(self, update: UpdateRun) -> list[Comparison]:
        """Also compare the kinds that need no tracing, and name the pins behind what differs."""
        compared = list(self._compared(update, optional=[kind for kind in KINDS if kind != "value"]))
        for pair, comparison in compared:
            name_culprits(comparison, pair, named=())
        return [comparison for _, comparison in compared]

    def _compared(self, update: UpdateRun, optional: Collection[Kind]) -> Iterator[tuple[Pair, Comparison]]:
        for pair in update.pairs if update.verdict == "safe" else ():
            old, new = pair.jobs.get(None, (None, None))
            if old and new and pair.changes:
                pipeline = pair.sides.prober.pipeline
                yield pair.sides, Comparison(pipeline, old, new, self.kinds, self.tolerance, optional).run()
