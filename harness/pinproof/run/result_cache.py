"""Stored results. Each is kept under a key of all that can change it, with the state of other files that it read."""

import contextlib
import os
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import msgspec

from pinproof.base.files import digest, write_atomically
from pinproof.base.memo import Memo
from pinproof.base.phrases import listing
from pinproof.base.terminal import say
from pinproof.model.results import Check
from pinproof.run import files_read, libraries
from pinproof.run.artifacts import Artifacts
from pinproof.run.files_read import FileUse
from pinproof.run.snapshot import Snapshot

_T = TypeVar("_T")


class Observation(msgspec.Struct, frozen=True):
    """What running a cell showed, before any known issue is applied."""

    checks: list[Check]
    seconds: float
    log: str
    notes: Artifacts = Artifacts()
    # Sentences on what was unusual about the run, which become the result's `notes`.
    remarks: list[str] = []
    borrowed: dict[str, list[str]] = {}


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
    inputs: list[tuple[FileUse, str]]
    # The name under which the system's libraries of that time are kept.
    libraries: str


class _LastRun(msgspec.Struct):
    """What a cell's key was made of when it last ran, so that the next run can say what has changed."""

    parts: dict[str, str]
    snapshot: str


class ResultStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._began = time.time_ns()
        self._states: Memo[FileUse, str] = Memo()
        self._changed_files: Memo[tuple[str, str], list[str]] = Memo()
        self._lost_libraries: Memo[str, list[str]] = Memo()
        self._warned: Memo[None, None] = Memo()

    def get(self, key: Key) -> Observation | None:
        stored = self._load(key.digest, ".json", _Stored)
        if not stored or stored.key != key.digest or not stored.observation.checks or self._changed_inputs(stored):
            return None
        # A result that could not be removed may have been contradicted by a later run.
        return stored.observation if os.access(self._path(key.digest, ".json").parent, os.W_OK) else None

    def put(self, key: Key, observation: Observation | None, read: Collection[FileUse]) -> None:
        """Replace the stored result. Without an observation that may be stored, the old one is only removed."""
        outside = sorted(use for use in read if not key.snapshot.covers(use.path))
        inputs = [(use, files_read.state(use)) for use in outside]
        is_sound = key.snapshot.listing.is_complete and not any(
            files_read.changed_since(u, self._began) for u in outside
        )
        try:
            self._path(key.digest, ".json").unlink(missing_ok=True)
            self._save(key.cell, ".last", _LastRun(dict(key.parts), key.snapshot.digest))
            if not self._path(key.snapshot.digest, ".files").exists():
                self._save(key.snapshot.digest, ".files", key.snapshot.states)
            if observation and is_sound:
                self._save(key.digest, ".json", _Stored(key.digest, observation, inputs, self._libraries))
        except OSError as error:
            message = f"pinproof: results cannot be stored in {self._folder}: {error.strerror}."
            self._warned.get(None, lambda: say(message))

    def why_not(self, key: Key) -> str | None:
        """Say why a cell that has run before has no stored result now."""
        if not key.snapshot.listing.is_complete:
            return "the project has more files than PINPROOF_MAX_FILES, and `inputs` does not narrow them"
        if (last := self._load(key.cell, ".last", _LastRun)) is None:
            return None
        changed = [name for name, part in key.parts.items() if last.parts.get(name) != part]
        changed += self._changed_files.get(
            (last.snapshot, key.snapshot.digest), lambda: self._edited(last, key.snapshot)
        )
        if not changed and (stored := self._load(key.digest, ".json", _Stored)):
            changed = self._changed_inputs(stored)
        return f"{listing(changed, 2)} changed" if changed else "its last result could not be kept"

    def _edited(self, last: _LastRun, snapshot: Snapshot) -> list[str]:
        if last.snapshot == snapshot.digest:
            return []
        before = self._load(last.snapshot, ".files", dict[str, str])
        paths = {path for path, _ in before.items() ^ snapshot.states.items()} if before else ()
        return sorted(map(os.path.relpath, paths)) or ["the project's files"]

    def _changed_inputs(self, stored: _Stored) -> list[str]:
        files = [use.path for use, was in stored.inputs if self._states.get(use, partial(files_read.state, use)) != was]
        return files + self._lost_libraries.get(stored.libraries, partial(self._lost_since, stored.libraries))

    @cached_property
    def _libraries(self) -> str:
        self._save(name := digest(libraries.installed()), ".libraries", libraries.installed())
        return name

    def _lost_since(self, name: str) -> list[str]:
        """Any cell may have loaded a library that has since gone or moved. A new one matters only to some."""
        if (before := self._load(name, ".libraries", dict[str, str])) is None:
            return ["the system's libraries"]
        return sorted(library for library, _ in before.items() - libraries.installed().items())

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
