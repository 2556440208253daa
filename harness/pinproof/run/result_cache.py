"""Stored results. Each is kept under a key of all that is known to change it.

What a program reads cannot be discovered, so a later command reuses a result only if its target declares `inputs`.
"""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from pinproof.base.files import digest, remove_tree, write_atomically
from pinproof.base.memo import Memo
from pinproof.base.phrases import listing
from pinproof.base.terminal import saying_once
from pinproof.model.results import Check
from pinproof.run.artifacts import Artifacts
from pinproof.system.cache import Cache, modified
from pinproof.system.views.snapshot import Snapshot

_T = TypeVar("_T")
# The longer ago a command was interrupted, the likelier it is that a service or some data has changed since.
_RESUMABLE_SECONDS = 24 * 3600


class Observation(msgspec.Struct, frozen=True):
    """What running a cell showed, before any known issue is applied."""

    checks: list[Check]
    seconds: float
    log: str
    notes: Artifacts = Artifacts()
    # Sentences on what was unusual about the run, which become the result's `notes`.
    remarks: list[str] = []
    borrowed: dict[str, list[str]] = {}
    hash_seed: int | None = None


@dataclass(frozen=True)
class Key:
    # Names the cell from one run to the next, whatever has changed about it.
    cell: str
    # A digest of each thing that can change a result, under the words that name it to the user.
    parts: Mapping[str, str]
    snapshot: Snapshot

    @cached_property
    def digest(self) -> str:
        return digest(self.parts, self.snapshot.digest)


class _Stored(msgspec.Struct):
    key: str
    observation: Observation


class _LastRun(msgspec.Struct):
    """What a cell's key was made of when it last ran, so that the next run can say what has changed."""

    parts: dict[str, str]
    snapshot: str


@contextlib.contextmanager
def of_command(cache: Cache, words: tuple[str, ...], scratch: Path) -> Iterator["ResultStore"]:
    """Give the store that lets this very command resume. It outlasts the block only if `is_resumable` is set then."""
    folder = cache.entry(cache.unfinished, name := digest(os.getcwd(), words))
    with cache.claim(f"running-{name}", wait=False) as is_ours:
        folder = folder if is_ours and words else scratch / "results"
        if time.time() - modified(folder / "began") > _RESUMABLE_SECONDS:
            remove_tree(folder)
            write_atomically(folder / "began", "")
        store = ResultStore(folder)
        try:
            yield store
        except KeyboardInterrupt:
            store.is_resumable = True
            raise
        finally:
            if not store.is_resumable:
                remove_tree(folder)


class ResultStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._changed_files: Memo[tuple[str, str], list[str]] = Memo()
        self._say = saying_once()
        self.is_resumable = False

    def get(self, key: Key) -> Observation | None:
        stored = self._load(key.digest, ".json", _Stored)
        if not stored or stored.key != key.digest or not stored.observation.checks:
            return None
        # A result that could not be removed may have been contradicted by a later run.
        return stored.observation if os.access(self._path(key.digest, ".json").parent, os.W_OK) else None

    def put(self, key: Key, observation: Observation | None) -> None:
        """Replace the stored result. Without an observation that may be stored, the old one is only removed."""
        try:
            self._path(key.digest, ".json").unlink(missing_ok=True)
            self._save(key.cell, ".last", _LastRun(dict(key.parts), key.snapshot.digest))
            if not self._path(key.snapshot.digest, ".files").exists():
                self._save(key.snapshot.digest, ".files", key.snapshot.states)
            if observation and key.snapshot.is_complete:
                self._save(key.digest, ".json", _Stored(key.digest, observation))
        except OSError as error:
            self._say(f"pinproof: results cannot be stored in {self._folder}: {error.strerror}.")

    def why_not(self, key: Key) -> str | None:
        """Say why a cell that has run before has no stored result now."""
        if (last := self._load(key.cell, ".last", _LastRun)) is None:
            return None
        if not key.snapshot.is_complete:
            return "its inputs are more files than PINPROOF_MAX_FILES"
        changed = [name for name, part in key.parts.items() if last.parts.get(name) != part]
        changed += self._changed_files.get(
            (last.snapshot, key.snapshot.digest), lambda: self._edited(last, key.snapshot)
        )
        return f"{listing(changed, 2)} changed" if changed else "its last result could not be kept"

    def _edited(self, last: _LastRun, snapshot: Snapshot) -> list[str]:
        if last.snapshot == snapshot.digest:
            return []
        before = self._load(last.snapshot, ".files", dict[str, str])
        paths = {path for path, _ in before.items() ^ snapshot.states.items()} if before else ()
        return sorted(map(os.path.relpath, paths)) or ["the project's files"]

    def _load(self, name: str, suffix: str, kind: type[_T]) -> _T | None:
        try:
            return msgspec.json.decode(self._path(name, suffix).read_bytes(), type=kind)
        except (OSError, ValueError):
            return None

    def _save(self, name: str, suffix: str, value: object) -> None:
        with contextlib.suppress(UnicodeEncodeError):  # JSON cannot hold a file name that is not valid text.
            write_atomically(self._path(name, suffix), msgspec.json.encode(value))

    def _path(self, name: str, suffix: str) -> Path:
        return self._folder / name[:2] / f"{name}{suffix}"
