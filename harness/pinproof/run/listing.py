"""Lists the files that a cell can see in a project, with what `stat` says of each."""

from __future__ import annotations

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from pinproof.base import limits
from pinproof.base.files import entries

# A folder that holds one of these is an environment or a tool's cache, and so no part of a project.
_MARKS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
# Reading some of the "files" in these never ends.
_NO_FILES = ("/proc", "/sys", "/dev")
# Given a folder and a name in it, says whether to leave that out.
Skip = Callable[[str, str], bool]


class Stamp(NamedTuple):
    mode: int
    size: int
    modified: int
    # Every write moves this time, and nobody can set it back.
    changed: int
    # For a symlink, its destination. The other fields then describe what it leads to.
    link: str | None


@dataclass
class Listing:
    # Each folder's files and symlinks by name, the folders nearest to the top first.
    folders: dict[str, dict[str, Stamp]] = field(default_factory=dict)
    empty: set[str] = field(default_factory=set)
    # The folders outside, to which symlinks lead. They are listed too if links are followed.
    linked: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    # Something here is writable for this user, and belongs to another user or group.
    is_shared: bool = False
    # The limit on the number of files was not reached.
    is_complete: bool = True

    def scan(self, folder: str, skip: Skip, is_top: bool = True) -> list[str]:
        """List one folder, and return the folders in it."""
        try:
            found = {entry.name: entry.stat(follow_symlinks=False) for entry in entries(folder)}
        except OSError:  # A cell cannot read it either.
            return []
        if (found.keys() & _MARKS and not is_top) or folder in _NO_FILES:
            self.generated.append(folder)
            return []
        files = self.folders[folder] = {}
        self.empty |= set() if found else {folder}
        below, (user, group) = [], _identity()
        for name, status in sorted(found.items()):
            path = f"{folder.rstrip('/')}/{name}"
            if (status.st_uid, status.st_gid) != (user, group) and user and os.access(path, os.W_OK):
                self.is_shared = True
            if skip(folder, name):
                self.skipped.append(path)
            elif stat.S_ISDIR(status.st_mode):
                below.append(path)
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                files[name] = stamp_of(path, status)
        return below


def stamp_of(path: str, status: os.stat_result) -> Stamp:
    link = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
    if link and os.path.isfile(path):
        status = os.stat(path)
    return Stamp(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, link)


def walk(tops: Iterable[str], skip: Skip, *, follow_links: bool) -> Listing:
    listing, room = Listing(), limits.PROJECT_FILES.value()
    roots = list(tops)
    pending = deque(roots)
    while pending:
        if room < 0:
            listing.is_complete = False
            break
        if (folder := pending.popleft()) in listing.folders:
            continue
        pending += listing.scan(folder, skip, is_top=folder in roots and folder not in listing.linked)
        files = listing.folders.get(folder, {})
        room -= len(files) + 1
        for link in (f"{folder}/{name}" for name, stamp in files.items() if stamp.link):
            there = os.path.realpath(link)
            # A link to a folder above the project would bring in the whole disk.
            if os.path.isdir(there) and not any(is_within(there, root) or is_within(root, there) for root in roots):
                roots.append(there)
                listing.linked.append(there)
                pending += [there] if follow_links else []
    return listing


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@cache
def _identity() -> tuple[int, int]:
    return os.geteuid(), os.getegid()
