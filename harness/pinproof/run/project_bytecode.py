"""The bytecode of a project's own files, which later cells get as a second plain run finds it in `__pycache__`.

A cell's view is thrown away, so without this every cell would compile the project and rewrite its tests again.
Python trusts bytecode whose source has the same size and second. Here, any write to the source ends its use.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from pinproof.base.files import digest, file_digest, write_atomically
from pinproof.install import bytecode
from pinproof.install.record import Package
from pinproof.plan import pytest_settings
from pinproof.run.files_read import FileUse
from pinproof.run.job import Job
from pinproof.run.listing import Listing, Stamp, is_within, stamp_of
from pinproof.system.cache import Cache
from pinproof.system.processes import Processes


class _Compiled(msgspec.Struct):
    source: str
    stamp: Stamp
    content: bytes
    # It is examined when a second cell first needs it, so a run of one cell does not pay for that.
    is_faithful: bool | None = None


@dataclass
class _Project:
    # Each file by its path in the project, and by what its content depends on besides the source.
    files: dict[tuple[str, str], _Compiled]
    rewriters: set[str] = field(default_factory=set)
    # The folders that some cell has listed. It would notice a `__pycache__` that came early.
    listed: set[str] = field(default_factory=set)
    has_changed: bool = False
    guard: threading.Lock = field(default_factory=threading.Lock)


class ProjectBytecode:
    def __init__(self, cache: Cache, processes: Processes, use_stored: bool) -> None:
        self._cache = cache
        self._processes = processes
        self._use_stored = use_stored
        self._projects: dict[Path, _Project] = {}

    def lend(self, job: Job, packages: Sequence[Package], listing: Listing, changes: Path, view_prefix: str) -> Loan:
        """Put bytecode into a cell's view. `changes` is where that holds what the cell writes to the project."""
        root = job.cell.target.root
        path = self._cache.entry(self._cache.compiled, digest(root, job.python.key)) / "files"
        project = self._projects.get(path) or self._projects.setdefault(path, _Project(self._load(path)))
        loan = Loan(project, str(root), listing, changes, _rewriter(job, packages, listing, view_prefix))
        with project.guard:
            project.rewriters.add(loan.rewriter)
            placed = loan.place()
            new = {there: each.source for there, each in placed.items() if each.is_faithful is None}
            faithful = bytecode.faithful(new, job.python, self._processes)
            for there in new:
                placed[there].is_faithful, project.has_changed = there in faithful, True
                if there not in faithful:
                    os.unlink(there)
        return loan

    def save(self) -> None:
        """Leave out what this run could not have used, so that the file does not grow from run to run."""
        for path, project in self._projects.items():
            if project.has_changed:
                files = [(key, each) for key, each in project.files.items() if key[1] in ("", *project.rewriters)]
                with contextlib.suppress(OSError):
                    write_atomically(path, zlib.compress(msgspec.msgpack.encode(files), 1))

    def _load(self, path: Path) -> dict[tuple[str, str], _Compiled]:
        """zlib's checksum tells a damaged file."""
        try:
            content = zlib.decompress(path.read_bytes())
            files = msgspec.msgpack.decode(content, type=list[tuple[tuple[str, str], _Compiled]])
        except (OSError, ValueError, zlib.error):
            return {}
        return {key: each for key, each in files if self._use_stored and os.path.exists(each.source)}


@dataclass
class Loan:
    """The bytecode of one cell."""

    project: _Project
    root: str
    listing: Listing
    changes: Path
    rewriter: str
    _began: int = field(default_factory=time.time_ns)
    _given: set[str] = field(default_factory=set)

    def place(self) -> dict[str, _Compiled]:
        """Return each file that was placed, by where it lies."""
        placed = {}
        for (path, rewriter), each in self.project.files.items():
            folder = os.path.dirname(each.source)
            is_current = rewriter in ("", self.rewriter) and each.stamp == self._stamp(each.source)
            if not is_current or each.is_faithful is False or folder in self.project.listed:
                continue
            with contextlib.suppress(PermissionError):  # Python could not write to that folder either.
                self._make_folder(folder)
                (there := self._in_view(path)).parent.mkdir(exist_ok=True)
                there.write_bytes(each.content)
                placed[str(there)] = each
                self._given.add(folder)
        return placed

    def take_back(self, used: Collection[FileUse]) -> bool:
        """Keep what the cell compiled. Return whether it listed a folder that had been given bytecode."""
        listed = {use.path.removesuffix("/__pycache__") for use in used if use.kind == "names"}
        sources = {use.path for use in used if use.kind == "module" and is_within(use.path, self.root)}
        with self.project.guard:
            self.project.listed |= listed
            for folder in {os.path.dirname(source) for source in sources} - self.project.listed:
                with contextlib.suppress(OSError):
                    for name in os.listdir(self._in_view(f"{folder}/__pycache__")):
                        if (source := bytecode.source_of(path := f"{folder}/__pycache__/{name}")) in sources:
                            self._keep(path, source)
        return bool(listed & self._given)

    def _keep(self, path: str, source: str) -> None:
        key, stamp = (path, "" if bytecode.is_portable(path) else self.rewriter), self._stamp(source)
        known, own_version = self.project.files.get(key), self._in_view(source)
        if stamp is None or stamp.link or (known and known.stamp == stamp):
            return
        # If the user or the cell has written to the source meanwhile, nobody knows which text was compiled.
        is_edited = own_version.exists() and own_version.stat().st_ctime_ns >= self._began
        if not is_edited and stamp == stamp_of(source, os.lstat(source)):
            self.project.files[key] = _Compiled(source, stamp, self._in_view(path).read_bytes())
            self.project.has_changed = True

    def _stamp(self, source: str) -> Stamp | None:
        folder, name = os.path.split(source)
        return self.listing.folders.get(folder, {}).get(name)

    def _in_view(self, path: str) -> Path:
        return self.changes / path[len(self.root) :].lstrip("/")

    def _make_folder(self, folder: str) -> None:
        """An overlay shows this folder's owner and mode in place of the real one's."""
        if not (there := self._in_view(folder)).exists():
            self._make_folder(os.path.dirname(folder))
            there.mkdir()
            with contextlib.suppress(OSError):
                status = os.stat(folder)
                os.chmod(there, status.st_mode)
                os.chown(there, status.st_uid, status.st_gid)


def _rewriter(job: Job, packages: Sequence[Package], listing: Listing, view_prefix: str) -> str:
    """All but the source that may shape what pytest makes of a test file. The file's path is written into it."""
    target = job.cell.target
    settings = [pytest_settings.find(target.folder, target.root)]
    settings += [Path(folder, "conftest.py") for folder, files in listing.folders.items() if "conftest.py" in files]
    plugins = [each.key for each in packages if any(point.startswith("pytest11 ") for point in each.entry_points)]
    version = {**job.packages, **job.overlay}.get("pytest")
    contents = [file_digest(path) for path in settings if path]
    return digest(version, plugins, contents, target.arguments, job.variables, view_prefix)
