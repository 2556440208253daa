"""Lists the files that can be reached from a folder, with what `stat` says of each."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pinproof.base import limits
from pinproof.base.files import REPORT_MARK

# Reading some of the "files" in these never ends.
_NO_FILES = ("/proc", "/sys", "/dev")
# A folder that holds one of these is an environment or a tool's cache.
_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_NO_SOURCE = re.compile(r"\..*|__pycache__|node_modules|.*\.egg-info")
# Is given a path and whether it leads to a folder, and says whether to leave it out.
Skip = Callable[[str, bool], bool]


class Stamp(NamedTuple):
    mode: int
    size: int
    modified: int
    # Every write moves this time, and nobody can set it back.
    changed: int


@dataclass
class Listing:
    """One file, or all that lies below one folder. Links are listed and not followed."""

    # Each folder's entries by name, other than its folders. The folders nearest to the top come first.
    folders: dict[str, dict[str, Stamp]] = field(default_factory=dict)
    # Where each link ends. A `.git` file, as a worktree or a submodule has, counts as a link.
    links: dict[str, str] = field(default_factory=dict)
    # The folders that were left when the limit on the number of files was reached.
    unlisted: list[str] = field(default_factory=list)
    # Something here is writable for this user, and belongs to another user or group.
    is_shared: bool = False

    @property
    def count(self) -> int:
        return sum(len(files) + 1 for files in self.folders.values())

    @property
    def size(self) -> int:
        return sum(stamp.size for files in self.folders.values() for stamp in files.values())

    def scan(self, folder: str, skip: Skip) -> list[str]:
        """List one folder, and return the folders in it."""
        try:
            names = sorted(os.listdir(folder))
        except OSError:  # A cell cannot read it either.
            return []
        files = self.folders[folder] = {}
        below, user, group = [], os.geteuid(), os.getegid()
        for name in names:
            try:
                status = os.lstat(path := os.path.join(folder, name))
            except OSError:  # It was removed just now, as an editor's temporary file may be.
                continue
            is_link = stat.S_ISLNK(status.st_mode)
            if (status.st_uid, status.st_gid) != (user, group) and user and os.access(path, os.W_OK):
                self.is_shared = True
            if skip(path, os.path.isdir(path) if is_link else stat.S_ISDIR(status.st_mode)):
                continue
            if stat.S_ISDIR(status.st_mode):
                below.append(path)
                continue
            files[name] = _stamp(status)
            if is_link or name == ".git":
                self.links[path] = os.path.realpath(path) if is_link else git_folders(path)[1]
        return below


def walk(top: str, skip: Skip, room: int) -> Listing:
    """List the folder `top`, and the folders below it for as long as there is room for more files."""
    listing, pending = Listing(), deque([top])
    if not os.path.isdir(top):
        with contextlib.suppress(OSError):
            os.stat(folder := os.path.dirname(top))
            listing.folders[folder] = {}  # A link may lead to a file that is yet to be written.
            listing.folders[folder][os.path.basename(top)] = _stamp(os.lstat(top))
        return listing
    while pending:
        folder = pending.popleft()
        below = listing.scan(folder, skip) if room >= 0 or folder == top else []
        room -= len(listing.folders.get(folder, ())) + 1
        if room >= 0 or folder == top:
            pending += below
        else:
            listing.folders.pop(folder, None)
            listing.unlisted.append(folder)
    return listing


def reach(tops: Iterable[str], skip: Skip) -> dict[str, Listing]:
    """List each of these real paths, and then each place outside them to which a link leads."""
    found: dict[str, Listing] = {}
    pending, given = deque(tops := list(tops)), set(tops)
    listed: set[str] = set()
    while pending:
        top = pending.popleft()
        is_listed = top in found or top in listed or (os.path.dirname(top) in listed and not os.path.isdir(top))
        if is_listed or (any(is_within(top, each) for each in _NO_FILES) and not is_within(top, "/dev/shm")):
            continue
        if top not in given and any(is_within(each, top) for each in given):
            found[top] = Listing(unlisted=[top])  # A link to a folder above the project may bring in the whole disk.
            continue
        found[top] = walk(top, skip, limits.PROJECT_FILES.value())
        listed.update(found[top].folders if os.path.isdir(top) else ())
        pending += found[top].links.values()
    return found


def source_files(path: Path, *, follow_links: bool = False, room: int = sys.maxsize) -> list[Path]:
    """List a file, or the files below a folder, without hidden folders, environments, caches and reports.

    .gitignore is deliberately not obeyed: a build needs its generated _version.py, and a test its ignored data.
    """
    if not path.is_dir():
        return [path]
    listing = walk(str(path), _holds_no_source, room)
    found = [Path(folder, name) for folder, files in listing.folders.items() for name in files]
    for link in map(Path, listing.links if follow_links else ()):
        # A link to a folder above itself would be followed for ever.
        if link.is_dir() and link.resolve() not in map(Path.resolve, link.parents):
            found += source_files(link, follow_links=True)
    return sorted(filter(Path.is_file, found))


def _holds_no_source(path: str, is_folder: bool) -> bool:
    return is_folder and (bool(_NO_SOURCE.fullmatch(os.path.basename(path))) or is_generated(path, REPORT_MARK))


def is_generated(folder: str, *further_marks: str) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in (*_MARKS, *further_marks))


def git_folders(git: str) -> tuple[str, str]:
    """The folder that a `.git` stands for, and the one with its history. They differ in a worktree."""
    own = os.path.realpath(os.path.join(os.path.dirname(git), _line(git).removeprefix("gitdir: ") or ".git"))
    return own, os.path.realpath(os.path.join(own, _line(f"{own}/commondir")))


def repository_of(folder: Path) -> Path | None:
    """The top of the git repository that holds a folder. A home folder under version control is not its repository."""
    tops = (each for each in (folder, *folder.parents) if each == folder or each != Path.home())
    return next((each for each in tops if (each / ".git").exists()), None)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _line(path: str) -> str:
    try:
        return os.fsdecode(Path(path).read_bytes()).strip()
    except OSError:
        return ""
