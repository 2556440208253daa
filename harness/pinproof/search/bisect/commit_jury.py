"""Judges commits by a failure, with the same evidence and the same repeats as releases."""

from collections.abc import Callable

from pinproof.base.direct_url import DirectUrl
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.bisect.bisection import Bisection
from pinproof.search.bisect.commits import Boundary, CommitSearch, find_commit
from pinproof.search.flakiness.evidence import jury_for
from pinproof.search.flakiness.jury import Conclusion
from pinproof.search.prober import Prober
from pinproof.search.symptom import Symptom


def commit_of_failure(prober: Prober, url: DirectUrl, bisection: Bisection) -> CommitSearch | None:
    """None if the search among releases found no boundary to go on from."""
    if not (bisection.found and bisection.sides):
        return None
    sides = {side: cell for side, (cell, _) in bisection.sides.items()}
    culprits = [bisection.cause] if bisection.cause else bisection.found.culprits
    found = Boundary(culprits, sides, "bad" if bisection.direction == "broke" else "good")
    return find_commit(prober, url, found, _ByFailure(prober, bisection.symptom, sides["good"], sides["bad"]))


class _ByFailure:
    def __init__(self, prober: Prober, symptom: Symptom, good: Cell, bad: Cell) -> None:
        self._prober, self._symptom = prober, symptom
        self._jury, _ = jury_for(prober, symptom, good, bad)
        self.conclusion: Conclusion | None = None

    def verdict(self, cell: Cell) -> Verdict:
        return self._jury.verdict(cell)

    def obstacle(self, job: Job) -> str | None:
        return next(filter(None, (self._symptom.obstacle(run.result) for run in self._prober.records(job))), None)

    def settle(self, search: Callable[[], tuple[Cell, Cell]]) -> bool:
        self.conclusion = self._jury.conclude(search)
        return self.conclusion.kind == "sure"
