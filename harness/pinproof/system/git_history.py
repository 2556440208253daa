"""What a search asks of a repository's history: the tag of a release, and the commits between two others."""

import contextlib
import re
from collections.abc import Iterable
from functools import cache

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinproof.system.git import GitFailed, Repository

# These words say nothing about which package a tag belongs to.
_FILLERS = {"", "v", "r", "rel", "release", "releases", "version"}


class History:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        # Commits never change, so a question about them is put to git once.
        self._ask = cache(repository.ask)

    def parents(self, commit: str) -> list[str]:
        return self._ask("rev-list", "-1", "--parents", commit).split()[1:]

    def fork(self, one: str, other: str) -> str | None:
        """The latest commit from which both descend. That is one of the two, if it is an ancestor of the other."""
        with contextlib.suppress(GitFailed):
            return self._ask("merge-base", one, other).strip()
        return None

    def line(self, start: str, end: str) -> list[str]:
        """A chain of parents and children from `start` to `end`. At a merge it keeps to the main side if it can."""
        rows = map(str.split, self._ask("rev-list", "--parents", "--ancestry-path", f"{start}..{end}").splitlines())
        parents = {row[0]: row[1:] for row in rows}
        line = [end]
        while line[-1] != start:
            line.append(next(each for each in parents[line[-1]] if each == start or each in parents))
        return line[::-1]

    def count(self, one: str, other: str) -> int:
        """How many commits only one of the two has."""
        return int(self._ask("rev-list", "--count", f"{one}...{other}"))

    def subject(self, commit: str) -> str:
        lines = self._ask("rev-list", "-1", "--encoding=UTF-8", "--format=%s", commit).split("\n", 1)
        return lines[-1].strip()

    def changed_files(self, before: str, after: str) -> list[str]:
        return self._ask("diff-tree", "-r", "--name-only", "-z", before, after).split("\0")[:-1]


def tag_of(tags: Iterable[str], package: str, version: str) -> str | None:
    """The tag of a release, such as 1.2, v1.2.0, rel_1_2 or lib/v1.2.

    In a repository of several packages, a tag that has the package's name comes before one that has no name. A tag with
    another name comes last, since a project may be called otherwise than its package.
    """
    wanted, name = Version(Version(version).public), canonicalize_name(package).split("-")
    ranked = []
    for tag in tags:
        # The version begins at the first digit that follows a separator, or follows a `v` or an `r` after one.
        if not (parts := re.fullmatch(r"(|.*?[-_/@=])[vVrR]?\.?(\d[\w.!-]*)", tag)):
            continue
        words = [word for word in re.split(r"[\W_]+", parts[1].lower()) if word not in _FILLERS or word in name]
        with contextlib.suppress(InvalidVersion):
            if Version(re.sub(r"(?<=\d)_(?=\d)", ".", parts[2])) == wanted:
                ranked.append((0 if words[-len(name) :] == name else 2 if words else 1, parts[2] != str(wanted), tag))
    return min(ranked)[-1] if ranked else None
