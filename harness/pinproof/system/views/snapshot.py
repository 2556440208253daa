"""The state of some files and folders. A stored result, or a wheel that was built, holds only for that state."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from pinproof.base.files import digest, file_digest
from pinproof.base.listing import Listing, git_folders, is_generated, reach, repository_of, walk
from pinproof.model.report_folder import may_be_report

# Source files are known by their content, so that a new checkout or a `touch` reruns nothing. Reading data would be
# slow, so whatever lies beyond these bounds is known by its size and times.
_MOST_READ_FILES, _MOST_READ_BYTES = 5000, 50 * 10**6
_LARGEST_READ_FOLDER, _LARGEST_READ_FILE = 500, 10**6
_NEVER_COUNTED = {".git", "__pycache__", ".hypothesis"}


class Snapshot:
    def __init__(self, paths: Iterable[str], excluded: Sequence[str] = ()) -> None:
        self._excluded, self._own_output = excluded, _redirected_output()
        tops = sorted({os.path.realpath(path) for path in paths})
        self._history = {path for top in tops if os.path.isdir(top) for path in _git_state(Path(top))}
        self._reached = reach([*tops, *sorted(self._history)], self._skips)
        # The folders and single files that are known by their content, as they were listed.
        self._read: dict[str, object] = {}
        self.states = dict(self._states())
        self.is_complete = not any(listing.unlisted for listing in self._reached.values())

    @cached_property
    def digest(self) -> str:
        return digest(self.states)

    @cached_property
    def paths(self) -> set[str]:
        """The files and the folders, apart from git's own."""
        listed = (
            each
            for top, listing in self._reached.items()
            if top not in self._history
            for each in listing.folders.items()
        )
        return {path for folder, files in listed for path in (folder, *(os.path.join(folder, name) for name in files))}

    def is_current(self) -> bool:
        """Whether no file was written since. Content cannot show that, since an edit may have been undone."""
        return all([*walk(path, self._skips, 0).folders.values()][:1] == [was] for path, was in self._read.items())

    def _states(self) -> Iterator[tuple[str, str]]:
        files_left, bytes_left = _MOST_READ_FILES, _MOST_READ_BYTES
        for top, listing in self._reached.items():
            for folder, files in listing.folders.items():
                size = sum(stamp.size for stamp in files.values() if stamp.size <= _LARGEST_READ_FILE)
                if len(files) > min(files_left, _LARGEST_READ_FOLDER) or size > bytes_left:
                    yield f"{folder}/" if os.path.isdir(top) else top, digest(files)
                    continue
                files_left, bytes_left = files_left - len(files), bytes_left - size
                self._read[folder if os.path.isdir(top) else top] = files
                if not files and os.path.isdir(top) and not os.listdir(folder):
                    yield f"{folder}/", "empty"
                yield from ((path := os.path.join(folder, name), _state(path, listing)) for name in files)

    def _skips(self, path: str, is_folder: bool) -> bool:
        folder, name = os.path.split(path)
        if name in _NEVER_COUNTED or may_be_report(folder, name) or path in self._own_output:
            return True
        return (is_folder and is_generated(path)) or any(fnmatchcase(path, pattern) for pattern in self._excluded)


def _state(path: str, listing: Listing) -> str:
    return listing.links.get(path) or file_digest(Path(path), _LARGEST_READ_FILE)


def _git_state(folder: Path) -> Iterator[str]:
    """The files that say which commit is checked out and how it is tagged. The rest changes with every `git status`."""
    # A package may lie deep in its repository. Any other folder stands for its own files alone.
    is_package = any(os.path.isfile(folder / name) for name in ("pyproject.toml", "setup.py"))
    if (repository := repository_of(folder)) and (is_package or repository == folder):
        own, shared = map(Path, git_folders(str(repository / ".git")))
        with contextlib.suppress(OSError):
            branch = os.fsdecode((own / "HEAD").read_bytes()).strip().removeprefix("ref: ")
            names = (branch, "packed-refs", "reftable/tables.list")
            paths = (own / "HEAD", *(shared / name for name in names), *shared.glob("refs/tags/**/*"))
            yield from (os.path.realpath(path) for path in paths if os.path.isfile(path))


def _redirected_output() -> set[str]:
    """The files that pinproof's own output goes to, as with `pinproof run > log`. They change in every run."""
    paths = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                paths.add(os.path.realpath(f"/dev/fd/{descriptor}"))
    return paths
