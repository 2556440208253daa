"""The search through a history that has branches and merges. It knows only a function that judges a commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from pinproof.search.algorithms.boundary import MOST_UNTESTABLE, Verdict, boundary


class Ancestry(Protocol):
    def parents(self, commit: str) -> Sequence[str]: ...

    def fork(self, one: str, other: str) -> str | None:
        """The latest commit from which both descend."""

    def line(self, start: str, end: str) -> Sequence[str]:
        """A chain of parents and children, with both of its ends."""


@dataclass(frozen=True)
class Turn:
    """Where the verdict changes."""

    # The commits from the last with the old verdict to the first with the new one. Those between are untestable.
    line: Sequence[str]
    # The new verdict. A fix turns it to `good`.
    to: Verdict


def find_turn(graph: Ancestry, good: str, bad: str, probe: Callable[[str], Verdict], expected: Verdict) -> Turn | None:
    """Find a commit that has another verdict than its parent. None if the two ends have no history in common.

    The ends are taken on trust. If neither descends from the other, the commit at which they part says on which side
    the verdict changed; if that commit is untestable, the verdict is taken to have changed to `expected`. A merge is
    the answer only if no change of verdict lies on a branch that it brought in.
    """
    if (start := graph.fork(good, bad)) is None:
        return None
    judge = _Judge(probe, {good: "good", bad: "bad"})
    to: Verdict = expected if judge(start) == "untestable" else "bad" if judge(start) == "good" else "good"
    line = _narrowed(graph.line(start, bad if to == "bad" else good), judge, to)
    while branch := _branch_into(graph, line, judge, to):
        line = _narrowed(branch, judge, to)
    return Turn(line, to)


class _Judge:
    """Asks about each commit once. A build can take minutes, so it gives up after many untestable ones in a row."""

    def __init__(self, probe: Callable[[str], Verdict], known: dict[str, Verdict]) -> None:
        self._probe, self._known = probe, known
        self._untestable = 0

    def __call__(self, commit: str) -> Verdict:
        if commit not in self._known and self._untestable < MOST_UNTESTABLE:
            self._known[commit] = self._probe(commit)
            self._untestable = self._untestable + 1 if self._known[commit] == "untestable" else 0
        return self._known.get(commit, "untestable")


def _narrowed(line: Sequence[str], judge: _Judge, to: Verdict) -> Sequence[str]:
    def has_turned(commit: str) -> Verdict:
        return "untestable" if judge(commit) == "untestable" else "bad" if judge(commit) == to else "good"

    before, after = boundary(line, has_turned)
    return line[line.index(before) : line.index(after) + 1]


def _branch_into(graph: Ancestry, line: Sequence[str], judge: _Judge, to: Verdict) -> list[str] | None:
    """If the line ends in a merge, a branch of that merge on which the verdict may have changed."""
    before, merge = line[0], line[-1]
    others = [parent for parent in graph.parents(merge) if parent != line[-2]]
    # An untestable branch is searched only if it is all that keeps the merge from being the answer.
    for verdict in (to, "untestable") if len(line) == 2 else (to,):
        for parent in (parent for parent in others if judge(parent) == verdict):
            start = graph.fork(before, parent)
            if start is not None and start != parent and judge(start) != to:
                return [*graph.line(start, parent), *([] if verdict == to else [merge])]
    return None
