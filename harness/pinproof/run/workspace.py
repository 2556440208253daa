"""The folder and the environment variables that a cell's process starts with."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pinproof.base.files import digest, file_digest, remove_tree
from pinproof.install.environments import Environments
from pinproof.model.results import Device
from pinproof.plan.targets import Target
from pinproof.system.cache import Cache, short_link
from pinproof.system.processes import Command

# A machine may need these variables in order to run its Python and its BLAS at all.
_MACHINE = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_FIXED = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "USER": "pinproof",
    "PYTHONUNBUFFERED": "1",
    "PYTHONNOUSERSITE": "1",
    "PYTHONHASHSEED": "0",
    # Sums depend on the number of threads, and cells already run side by side.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
# A unix socket's path holds 104 bytes, and multiprocessing adds 32 to TMPDIR.
_LONGEST_SCRATCH = 56
_SYSTEM_PATH = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin"


def passed_variables(target: Target, device: Device) -> dict[str, str]:
    """The host's variables that a cell gets. They are part of a result's key."""
    names = (*_MACHINE, *target.manifest.pass_env, "CUDA_VISIBLE_DEVICES")
    passed = {name: os.environ[name] for name in names if name in os.environ}
    return passed if device == "cuda" else passed | {"CUDA_VISIBLE_DEVICES": ""}


@functools.cache
def system_software() -> str:
    """The programs and shared libraries that a cell can find. Installing one can end a skip or a failure."""
    programs = [sorted(os.listdir(folder)) for folder in _SYSTEM_PATH.split(":") if os.access(folder, os.R_OK)]
    return digest(programs, file_digest(Path("/etc/ld.so.cache")))


@dataclass(frozen=True)
class Workspace:
    folder: Path
    # Paths that are the same for the whole run.
    shared: Mapping[str, str]
    # The same folder as `folder/tmp`, by a path that is short enough to hold a socket.
    tmp: Path

    @property
    def environment(self) -> Path:
        return self.folder / "env"

    @property
    def log(self) -> Path:
        return self.folder / "log"

    def command(self, arguments: list[str], variables: Mapping[str, str], timeout: float | None) -> Command:
        """`python -m pinproof_cell ARGUMENTS` in this workspace."""
        env = {**_FIXED, "HOME": str(self.folder / "home"), "TMPDIR": str(self.tmp), **variables}
        env["PATH"] = f"{self.environment / 'bin'}:{variables.get('PATH', _SYSTEM_PATH)}"
        env |= {**self.shared, "VIRTUAL_ENV": str(self.environment)}
        argv = [str(self.environment / "bin/python"), "-m", "pinproof_cell", *arguments]
        return Command(argv, env, self.folder / "work", self.log, timeout)


class Workspaces:
    def __init__(self, cache: Cache, scratch: Path, environments: Environments) -> None:
        self._scratch = scratch
        self._environments = environments
        self._short = scratch
        if len(os.fsencode(scratch)) > _LONGEST_SCRATCH:
            with contextlib.suppress(OSError):
                short_link(scratch).symlink_to(scratch)
                self._short = short_link(scratch)
        # Removing folders is mostly waiting for the disk, which the next cell need not do.
        self._removing = ThreadPoolExecutor()
        self._numbers = itertools.count()
        self._shared = {
            "PYTHONPYCACHEPREFIX": str(environments.bytecode),
            "PINPROOF_RUN_DIR": str(scratch),
            "PINPROOF_STORE_DIR": str(cache.packages),
        }

    @contextlib.contextmanager
    def fresh(self) -> Iterator[Workspace]:
        folder = self._scratch / str(next(self._numbers))
        try:
            for name in ("work", "home", "tmp"):
                (folder / name).mkdir(parents=True)
            yield Workspace(folder, self._shared, self._short / folder.name / "tmp")
        finally:
            self._removing.submit(self._remove, folder)

    def close(self) -> None:
        self._removing.shutdown()

    def _remove(self, folder: Path) -> None:
        remove_tree(folder)
        self._environments.discard_bytecode(folder)
