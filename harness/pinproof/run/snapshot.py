"""The state of everything that a cell can see in its project. A stored result holds only for that state."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from pinproof.base.files import digest, file_digest
from pinproof.base.memo import Memo
from pinproof.model.report_folder import may_be_report
from pinproof.plan.manifest import Inputs
from pinproof.plan.targets import Target
from pinproof.run.listing import Listing, Stamp, is_within, stamp_of, walk

# Source files are known by their content, so that a new checkout or a `touch` reruns nothing. Reading data would be
# slow, so whatever lies beyond these bounds is known by its size and times.
_MOST_READ_FILES, _MOST_READ_BYTES = 5000, 50 * 10**6
_LARGEST_READ_FOLDER, _LARGEST_READ_FILE = 500, 10**6
# A manifest reaches a result through the lock and the settings, so editing a known issue's note reruns nothing.
_NEVER_COUNTED = {".git", "__pycache__", ".hypothesis", "scenario.toml"}


class Snapshot:
    def __init__(self, inputs: Inputs) -> None:
        self._excluded = inputs.excluded
        self._tops = sorted({os.path.realpath(path) for path in inputs.paths})
        self._own_output = _redirected_output()
        folders = [top for top in self._tops if os.path.isdir(top)]
        self.listing = walk(folders, self._skips, follow_links=True)
        self._single = {path: _stamp(path) for path in (*(set(self._tops) - set(folders)), *_git_state(folders))}
        self._read_folders: list[str] = []
        self.states = {path: file_digest(Path(path)) for path in self._single} | dict(self._states())

    @cached_property
    def digest(self) -> str:
        return digest(self.states)

    def files(self) -> Iterator[Path]:
        yield from (Path(top) for top in self._tops if os.path.isfile(top))
        yield from (Path(folder, name) for folder, files in self.listing.folders.items() for name in files)

    def covers(self, path: str) -> bool:
        """Whether the state would differ if this file or folder were changed, made or removed."""
        if path in self._single or path in self.listing.folders:
            return True
        folder, name = os.path.split(path)
        if name in self.listing.folders.get(folder, ()):
            return True
        # A file that is not there, or that only the cell's view has, would be listed if it came.
        return (
            not os.path.lexists(path)
            and any(is_within(path, top) for top in self._tops)
            and not self._is_left_out(path)
        )

    def is_current(self) -> bool:
        """A file that is known by its content can be edited and put back, and a cell may have seen the edit."""
        now = Listing()
        for folder in self._read_folders:
            now.scan(folder, self._skips)
        unchanged = all(now.folders.get(folder) == self.listing.folders[folder] for folder in self._read_folders)
        return unchanged and all(_stamp(path) == stamp for path, stamp in self._single.items())

    def _states(self) -> Iterator[tuple[str, str]]:
        files_left, bytes_left = _MOST_READ_FILES, _MOST_READ_BYTES
        yield from ((f"{folder}/", "empty") for folder in self.listing.empty)
        for folder, files in self.listing.folders.items():
            size = sum(stamp.size for stamp in files.values() if stamp.size <= _LARGEST_READ_FILE)
            if len(files) > min(files_left, _LARGEST_READ_FOLDER) or size > bytes_left:
                yield f"{folder}/", digest(files)
                continue
            files_left, bytes_left = files_left - len(files), bytes_left - size
            self._read_folders.append(folder)
            for name, stamp in files.items():
                yield f"{folder}/{name}", (stamp.link or "") + file_digest(Path(folder, name), _LARGEST_READ_FILE)

    def _skips(self, folder: str, name: str) -> bool:
        if name in _NEVER_COUNTED or may_be_report(folder, name):
            return True
        path = f"{folder}/{name}"
        return path in self._own_output or any(fnmatchcase(path, pattern) for pattern in self._excluded)

    def _is_left_out(self, path: str) -> bool:
        left_out = (*self.listing.skipped, *self.listing.generated)
        patterns = (each for pattern in self._excluded for each in (pattern, f"{pattern}/*"))
        return any(is_within(path, each) for each in left_out) or any(fnmatchcase(path, each) for each in patterns)


class Snapshots:
    """Takes each snapshot once, and again only after it was found to be out of date."""

    def __init__(self) -> None:
        self._taken: Memo[Inputs, Snapshot] = Memo()

    def of(self, target: Target) -> Snapshot:
        return self._taken.get(target.inputs, lambda: Snapshot(target.inputs))

    def confirm(self, target: Target, snapshot: Snapshot) -> bool:
        if snapshot.is_current():
            return True
        self._taken.forget(target.inputs)
        return False


def _stamp(path: str) -> Stamp | None:
    try:
        return stamp_of(path, os.lstat(path))
    except OSError:
        return None


def _git_state(folders: list[str]) -> Iterator[str]:
    """The files that say which commit is checked out and how it is tagged. The rest changes with every `git status`."""
    for folder in map(Path, folders):
        # A package may lie deep in its repository. A folder that `inputs` names stands for its own files alone.
        is_package = any(os.path.isfile(folder / name) for name in ("pyproject.toml", "setup.py"))
        candidates = (each / ".git" for each in (folder, *(folder.parents if is_package else ())))
        if git := next(filter(os.path.exists, candidates), None):
            # In a worktree or a submodule, .git is a file that names the real folder. A worktree shares its refs.
            git = git.parent / _line(git).removeprefix("gitdir: ") if git.is_file() else git
            shared = git / _line(git / "commondir")
            names = (_line(git / "HEAD").removeprefix("ref: "), "packed-refs", "reftable/tables.list")
            paths = (git / "HEAD", *(shared / name for name in names), *shared.glob("refs/tags/**/*"))
            yield from (os.path.realpath(path) for path in paths if os.path.isfile(path))


def _line(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


def _redirected_output() -> set[str]:
    """The files that pinproof's own output goes to, as with `pinproof run > log`. They change in every run."""
    paths = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                paths.add(os.path.realpath(f"/dev/fd/{descriptor}"))
    return paths
