"""What `bisect --repo` adds to the answer of a bisection."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from pinproof.base.direct_url import brief
from pinproof.base.errors import Exit
from pinproof.base.phrases import listing
from pinproof.plan.cells import Cell
from pinproof.report import escape
from pinproof.report.answers.certainty import confidence, how_sure
from pinproof.search.algorithms.delta_debugging import VersionChange
from pinproof.search.bisect.commits import Commit, CommitProbe, CommitSearch

_MOST_FILES, _MOST_HIDDEN = 30, 30


class CommitReport:
    def __init__(self, search: CommitSearch, write_lock: Callable[[Cell, str], str]) -> None:
        """`write_lock` saves a cell's lock under a name and returns its path."""
        self._search = search
        self._locks = {side: write_lock(cell, f"locks/{side}-commit.txt") for side, cell in search.sides.items()}
        self._direction = "broke" if search.verdict == "bad" else "fixed"
        self.code = Exit.OK if search.commit else Exit.COULD_NOT_TELL

    def headline(self, of_releases: str) -> str:
        search = self._search
        if not (search.commit and search.change):
            return f"{of_releases} No commit is named. {search.doubt}"
        commit = f'{search.commit.hash[:12]}, "{escape.shorten(search.commit.subject, 120)}"'
        files = listing(search.files, 3) or "no file"
        return f"{of_releases} The commit that {self._direction} it is {commit}, which changed {files}."

    @property
    def sections(self) -> dict[str, list[str]]:
        search = self._search
        found = [f"{search.commit.hash} {search.commit.subject}"] if search.commit else []
        found += [f"  {name}" for name in _first(search.files, _MOST_FILES)]
        return {
            "Commits tried, all with the same companions": list(map(_probe_line, search.probes.values())),
            "Commits that hide the one that did it": _first(list(map(_named, search.hidden)), _MOST_HIDDEN),
            "About the commit": [
                *search.notes,
                *([how_sure(search.conclusion)] if search.conclusion else []),
                *(f"The lock of its {side} side: {path}" for side, path in self._locks.items()),
            ],
            "The commit, and the files that it changed": found,
        }

    def added_to(self, document: Mapping[str, Any]) -> dict[str, object]:
        search, commit = self._search, self._search.commit
        # A commit can be found even where untestable releases hid the boundary.
        changes: Sequence[VersionChange] = document["culprits"] or (document["range"] if commit else [])
        holder = search.change.package if search.change else None
        return {
            **document,
            "culprits": [
                {**msgspec.to_builtins(each), "commit": commit.hash if commit and each.package == holder else None}
                for each in changes
            ],
            "reason": None if commit else " ".join(filter(None, [document["reason"], search.doubt])),
            "range": [] if commit else document["range"],
            "repo": {
                "url": str(search.url),
                "commit": commit and commit.hash,
                "subject": commit and commit.subject,
                "files": search.files,
                "direction": commit and self._direction,
                "confidence": search.conclusion and confidence(search.conclusion),
                "range": [each.hash for each in search.hidden],
                "probes": [
                    {"commit": name, "verdict": probe.verdict, "reason": probe.reason, "forced": probe.forced}
                    for name, probe in search.probes.items()
                ],
                "locks": self._locks,
                "notes": search.notes,
            },
        }


def _probe_line(probe: CommitProbe) -> str:
    line = f"{probe.verdict}: {_named(probe.commit)}" + " (against metadata)" * probe.forced
    return f"{line}: {escape.shorten(brief(probe.reason), 300)}" if probe.reason else line


def _named(commit: Commit) -> str:
    return f"{commit.hash[:12]} {escape.shorten(commit.subject, 72)}"


def _first(lines: Sequence[str], most: int) -> list[str]:
    return [*lines[:most], *([f"and {len(lines) - most:,} more"] if len(lines) > most else [])]
