"""Judges commits by a difference, as `bisect --follow` judges releases."""

from collections.abc import Callable

from pinproof.base.direct_url import DirectUrl
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.bisect.commits import Boundary, CommitSearch, find_commit
from pinproof.search.diff.following import Followed
from pinproof.search.diff.trail import Trail
from pinproof.search.flakiness.jury import Conclusion


def commit_of_difference(url: DirectUrl, followed: Followed) -> CommitSearch | None:
    """None if the search among releases found no boundary to go on from."""
    if not (followed.trail and followed.difference):
        return None
    found = Boundary(followed.difference.culprits, followed.sides, "bad" if followed.direction == "broke" else "good")
    return find_commit(followed.trail.prober, url, found, _ByDifference(followed.trail))


class _ByDifference:
    conclusion: Conclusion | None = None

    def __init__(self, trail: Trail) -> None:
        self._trail = trail
        # Asking again about a slow commit would measure it again.
        self._verdicts: dict[str, Verdict] = {}

    def verdict(self, cell: Cell) -> Verdict:
        if cell.id not in self._verdicts:
            self._verdicts[cell.id] = self._trail.judge(cell)
        return self._verdicts[cell.id]

    def obstacle(self, job: Job) -> str:
        return "it could not be run, or a check ended as it does at neither end"

    def settle(self, search: Callable[[], tuple[Cell, Cell]]) -> bool:
        return self._trail.across(*search()) is not None
