"""What a host and a worker say to each other, once they are known to be the same pinproof."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from pinproof.base.own_code import code_digest
from pinproof.model.results import Device
from pinproof.model.settings import Settings
from pinproof.run.job import Job
from pinproof.run.result_cache import Observation
from pinproof.system.machine import PLATFORM


def identity() -> str:
    """Name the code itself, since two checkouts share a version, and the platform, since a lock holds on only one."""
    return f"pinproof {code_digest()[:8]} on {PLATFORM}"


@dataclass(frozen=True)
class Order:
    """What holds for a whole run."""

    name: str
    # Its `index_url` is the one in effect, with the credentials.
    settings: Settings


@dataclass(frozen=True)
class Task:
    job: Job
    isolated: bool
    # The lock as the host read it.
    installs: Mapping[str, str]
    # The digests of the archives that hold the target's files, and each local package.
    target: str
    wheels: tuple[str, ...]

    @property
    def archives(self) -> set[str]:
        return {self.target, *self.wheels, *(self.job.reading.folders.values() if self.job.reading else ())}


@dataclass(frozen=True)
class Lacking:
    """The worker at this address needs the task's archives."""

    worker: str


@dataclass(frozen=True)
class Done:
    observation: Observation
    device: Device
    storable: bool
    # What the cell read among the host's files, as entries of `inputs` with the host's paths.
    read: set[str]
    # What else it read, each with its state on the worker.
    read_there: Mapping[str, str]
    # The archives of its writing checks.
    written: list[bytes]
