"""What this machine has: Pythons, a platform, perhaps a GPU."""

import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging import markers, tags

from pinproof.base.errors import CouldNotTell
from pinproof.base.files import digest
from pinproof.base.memo import Memo
from pinproof.model.results import Device
from pinproof.system.index_pages import Release
from pinproof.system.processes import Processes
from pinproof.system.uv import Uv

PLATFORM = f"{sys.platform}-{platform.machine()}"

_DESCRIBE = (
    "import json, os, platform, sys; print(json.dumps([platform.python_implementation(), platform.python_version(),"
    " sys.version, os.path.realpath(getattr(sys, '_base_executable', sys.executable)), os.path.dirname(os.__file__),"
    " sys.abiflags.replace('m', '')]))"
)


@dataclass(frozen=True)
class Interpreter:
    full_version: str
    build: str
    path: Path
    stdlib: Path

    @property
    def version(self) -> str:
        return ".".join(self.full_version.split(".")[:2])

    @property
    def minor(self) -> int:
        return int(self.full_version.split(".")[1])

    @property
    def site_packages(self) -> Path:
        """The path of site-packages, relative to the root of an environment."""
        return Path("lib", f"python{self.version}", "site-packages")

    @cached_property
    def key(self) -> str:
        return digest(self.build, self.path, PLATFORM, os.uname().release, platform.libc_ver())

    @cached_property
    def tags(self) -> frozenset[tags.Tag]:
        version, name = (3, self.minor), f"cp3{self.minor}"
        abi = f"{name}m" if self.minor < 8 else name
        return frozenset([*tags.cpython_tags(version, [abi]), *tags.compatible_tags(version, name)])

    @cached_property
    def markers(self) -> dict[str, str]:
        here = {key: str(value) for key, value in markers.default_environment().items()}
        full = self.full_version
        return here | {"python_version": self.version, "python_full_version": full, "implementation_version": full}

    def missing_wheel(self, releases: Iterable[Release]) -> str | None:
        """Say which of these releases, if any, has no file that this Python can install."""
        for release in releases:
            if release.file_for(self.tags) is None:
                return f"{release.name} {release.version} has no wheel for Python {self.version} on {PLATFORM}"
        return None


class Machine:
    def __init__(self, processes: Processes, uv: Uv) -> None:
        self._processes = processes
        self._uv = uv
        self._pythons: Memo[str, Interpreter] = Memo()
        self._gpu: Memo[None, str] = Memo()

    def python(self, version: str) -> Interpreter:
        return self._pythons.get(version, lambda: self._find(version))

    def gpu(self) -> str:
        """The GPUs' names and driver; empty without one."""
        return self._gpu.get(None, self._ask_for_gpu)

    def device(self, asked: Device) -> Device:
        return "simulated" if asked == "cuda" and not self.gpu() else asked

    def _ask_for_gpu(self) -> str:
        tool = shutil.which("nvidia-smi")
        if not tool or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            return ""
        query = [tool, "--query-gpu=name,driver_version", "--format=csv,noheader"]
        code, output = self._processes.capture(query, os.environ)
        return "" if code else output.strip()

    def _find(self, version: str) -> Interpreter:
        env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        for candidate in self._candidates(version):
            code, output = self._processes.capture([candidate, "-I", "-S", "-c", _DESCRIBE], env)
            if code == 0:
                kind, full_version, build, path, stdlib, abi_flags = json.loads(output.splitlines()[-1])
                if kind == "CPython" and not abi_flags and full_version.startswith(version + "."):
                    return Interpreter(full_version, build, Path(path), Path(stdlib))
        raise CouldNotTell(
            f"Python {version} is not installed. Get it with `uv python install {version}`, "
            f"`pyenv install {version}` or your system's package manager."
        )

    def _candidates(self, version: str) -> Iterator[Path]:
        if version == f"{sys.version_info.major}.{sys.version_info.minor}":
            yield Path(os.path.realpath(getattr(sys, "_base_executable", sys.executable)))
        if found := self._uv.find_python(version):
            yield found
        # uv sees only the versions that pyenv has active.
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        installed = pyenv.glob(f"versions/{version}.*/bin/python{version}")
        yield from sorted(installed, key=lambda path: [-int(n) for n in re.findall(r"\d+", path.parts[-3])])
