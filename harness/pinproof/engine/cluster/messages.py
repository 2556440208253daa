"""What a host and a worker say to each other, once they are known to be the same pinproof."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from pinproof.base.own_code import code_digest
from pinproof.base.sources import IndexSettings
from pinproof.model.settings import Settings
from pinproof.run.job import Job
from pinproof.run.observation import CellRun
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


class Question(Enum):
    GPU = "which GPU the worker really has, if it declares one"
    END = "to end the run's processes"


@dataclass(frozen=True)
class Task:
    job: Job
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
    # Its paths are the host's.
    ran: CellRun
    # The archives of its writing checks.
    written: list[bytes]
