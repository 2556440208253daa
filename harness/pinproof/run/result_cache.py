"""Stored results. Each is kept under a key of all that can change it, with the state of the files that it read."""

import contextlib
import time
from collections.abc import Collection
from pathlib import Path

import msgspec

from pinproof.base.files import write_atomically
from pinproof.base.memo import Memo
from pinproof.model.results import Check
from pinproof.run import files_read
from pinproof.run.artifacts import Artifacts
from pinproof.run.files_read import FileUse
from pinproof.run.workspace import system_software


class Observation(msgspec.Struct, frozen=True):
    """What running a cell showed, before any known issue is applied."""

    checks: list[Check]
    seconds: float
    log: str
    notes: Artifacts = Artifacts()


class _Stored(msgspec.Struct):
    key: str
    observation: Observation
    inputs: list[tuple[FileUse, str]]
    system: str


class ResultStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._began = time.time_ns()
        self._states: Memo[FileUse, str] = Memo()

    def get(self, key: str) -> Observation | None:
        try:
            stored = msgspec.json.decode(self._path(key).read_bytes(), type=_Stored)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return None
        unchanged = stored.system == system_software() and all(
            self._state(entry) == state for entry, state in stored.inputs
        )
        return stored.observation if stored.key == key and stored.observation.checks and unchanged else None

    def put(self, key: str, observation: Observation, read: Collection[FileUse]) -> None:
        states = [(entry, files_read.state(entry)) for entry in sorted(read)]
        if any(files_read.changed_since(entry, self._began) for entry in read):
            return
        # A result that cannot be stored is still a result.
        with contextlib.suppress(OSError, UnicodeEncodeError):
            write_atomically(self._path(key), msgspec.json.encode(_Stored(key, observation, states, system_software())))

    def forget(self, key: str) -> None:
        with contextlib.suppress(OSError):
            self._path(key).unlink()

    def _state(self, entry: FileUse) -> str:
        return self._states.get(entry, lambda: files_read.state(entry))

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"
