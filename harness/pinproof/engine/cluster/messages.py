"""What a host and a worker say to each other, once they are known to be the same pinproof."""

from collections.abc import Mapping
from dataclasses import dataclass

from pinproof.base.own_code import code_digest
from pinproof.base.sources import IndexSettings
from pinproof.model.results import Device
from pinproof.model.settings import Settings
from pinproof.run.file_use import FileUse
from pinproof.run.job import Job
from pinproof.run.result_cache import Observation
from pinproof.system.machine import PLATFORM


def identity() -> str:
    """Name the code itself, since two checkouts share a version, and the platform, since a lock holds on only one."""
    return f"pinproof {code_digest()[:8]} on {PLATFORM}"


@dataclass(frozen=True)
class Order:
    """The part of a request that is the same for a whole run."""

    name: str
    settings: Settings
    # The indexes in effect on the host, with the credentials that its URLs and variables give.
    indexes: IndexSettings


@dataclass(frozen=True)
class Task:
    job: Job
    isolated: bool
    # The versions that the lock stands for on the host, which the worker must agree with.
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
    # Its paths are the host's.
    used: FileUse
    # The archives of its writing checks.
    written: list[bytes]
