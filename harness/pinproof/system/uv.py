"""Everything that pinproof asks of uv, with none of the user's uv settings in effect."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pinproof.base.overrides import DependencyOverride, as_uv_settings
from pinproof.system.index import Index
from pinproof.system.processes import Processes
from pinproof.system.uv_messages import Resolution, UvFailed, read_resolution

# uv gets only these variables. They say how to reach the network and a compiler, and cannot change its choices.
_PASSED = re.compile(
    r"PATH|HOME|NETRC|CC|CXX|SDKROOT|LD_LIBRARY_PATH|(?i:(https?|all|no)_proxy)|SSL_(CERT_FILE|CERT_DIR|CLIENT_CERT)"
    r"|UV_(HTTP_TIMEOUT|HTTP_RETRIES|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|PYTHON_INSTALL_DIR)|XDG_DATA_HOME"
)
_CPU_BUILDS = "--torch-backend=cpu"


def is_cpu_build(version: str) -> bool:
    return version.endswith("+cpu")


@dataclass(frozen=True)
class ResolveRequest:
    requirements: Sequence[str]
    python: Path
    constraints: Sequence[str] = ()
    preferred: Mapping[str, str] = field(default_factory=dict)
    cutoff: datetime | None = None
    # Packages that the cutoff does not apply to.
    exempt: Sequence[str] = ()
    # A Python version X.Y asks for a solution that holds on both Linux and macOS. None asks for this machine only.
    portable: str | None = None
    # Take torch and its family from the index of CPU-only builds.
    cpu_builds: bool = False
    overrides: Sequence[DependencyOverride] = ()


class Uv:
    def __init__(self, processes: Processes, index: Index, scratch: Path, metadata_cache: Path) -> None:
        self.processes = processes
        index.stopped = processes.stopped
        self._index = index
        self._scratch = scratch
        self._metadata_cache = metadata_cache

    def resolve(self, request: ResolveRequest, refresh: Iterable[str] = ()) -> Resolution:
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            (folder / "needs.in").write_text("\n".join(request.requirements))
            (folder / "held.in").write_text("\n".join(request.constraints))
            # uv keeps the versions in an existing output file where it can.
            (folder / "lock.txt").write_text("\n".join(f"{n}=={v}" for n, v in request.preferred.items()))
            arguments = ["pip", "compile", "needs.in", "-c", "held.in", "-o", "lock.txt", "--no-header"]
            arguments += ["--no-annotate", "--no-sources", "--verbose", f"--python={request.python}"]
            arguments += [f"--refresh-package={package}" for package in refresh]
            if request.cutoff:
                arguments.append(f"--exclude-newer={request.cutoff.isoformat()}")
                arguments += [f"--exclude-newer-package={package}=false" for package in request.exempt]
            arguments += [_CPU_BUILDS] if request.cpu_builds else []
            settings = as_uv_settings(request.overrides)
            if request.portable:
                python = f"python_version == '{request.portable}'"
                systems = [f"\"sys_platform == '{system}' and {python}\"" for system in ("linux", "darwin")]
                settings += f"environments = [{', '.join(systems)}]"
                arguments += ["--universal", f"--python-version={request.portable}"]
            code, output = self._call(arguments, self._metadata_cache, folder, settings)
            return read_resolution(output, None if code else (folder / "lock.txt").read_text().splitlines())

    def install(
        self, wanted: str, python: Path, cache: Path, *, prefix: Path | None = None, copy: bool = False
    ) -> None:
        """Install one distribution, without its dependencies, into a prefix or else into python's environment."""
        arguments = ["pip", "install", "--no-deps", f"--python={python}"]
        arguments += [f"--prefix={prefix}"] if prefix else []
        arguments += ["--link-mode=copy"] if copy else []
        arguments += [_CPU_BUILDS] if is_cpu_build(wanted) else []
        if cache.exists() and self._call([*arguments, "--offline", "--", wanted], cache)[0] == 0:
            return
        self._checked(f"install {wanted}", [*arguments, "--reinstall", "--", wanted], cache)

    def create_environment(self, python: Path, folder: Path) -> None:
        self._checked("create an environment", ["venv", "--no-project", f"--python={python}", str(folder)])

    def build_wheel(self, source: Path, python: Path, out: Path, *, isolated: bool = True) -> None:
        arguments = ["build", "--wheel", "--no-sources", f"--python={python}", f"--out-dir={out}", str(source)]
        self._checked("build the package", arguments + ["--no-build-isolation"] * (not isolated))

    def add_packages(self, wanted: Sequence[str], python: Path, cutoff: datetime | None) -> None:
        """Install what a build requires, with its dependencies, into python's environment."""
        arguments = [
            "pip",
            "install",
            f"--python={python}",
            *([f"--exclude-newer={cutoff.isoformat()}"] if cutoff else []),
        ]
        self._checked("install what the build requires", [*arguments, "--", *wanted])

    def run_python(self, python: Path, arguments: Sequence[str], folder: Path) -> None:
        """Run Python with the variables that a build has. Whether it succeeds is not checked."""
        self._call(
            ["run", "--no-project", f"--python={python}", "--", "python", *arguments], self._metadata_cache, folder
        )

    def find_python(self, version: str) -> Path | None:
        code, output = self._call(["python", "find", "--system", "--no-project", version], self._metadata_cache)
        return None if code else Path(output.strip().splitlines()[-1])

    def _checked(self, doing: str, arguments: list[str], cache: Path | None = None) -> None:
        code, output = self._call(arguments, cache or self._metadata_cache)
        if code:
            raise UvFailed(doing, output)

    def _call(
        self, arguments: list[str], cache: Path, folder: Path | None = None, settings: str = ""
    ) -> tuple[int, str]:
        from uv import find_uv_bin

        env = {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
        env |= {"UV_CACHE_DIR": str(cache), "UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1", "UV_NO_WRAP": "1"}
        env |= {"TMPDIR": str(self._scratch), "LANG": "C.UTF-8"}
        if self._index.url:
            env["UV_DEFAULT_INDEX"] = self._index.url  # As an argument, its password would show in ps.
        if folder and settings:
            # uv takes these settings only from a pyproject.toml, which UV_NO_CONFIG would hide. So the user's
            # own settings are hidden by pointing uv at empty ones.
            (folder / "pyproject.toml").write_text(f"[tool.uv]\n{settings}\n[tool.uv.workspace]\n")
            (folder / "uv").mkdir()
            (folder / "uv/uv.toml").touch()
            env |= {"XDG_CONFIG_HOME": str(folder), "XDG_CONFIG_DIRS": str(folder)}
        else:
            env["UV_NO_CONFIG"] = "1"
        code, output = self.processes.capture([find_uv_bin(), *arguments], env, folder)
        return code, self._index.redact(output)
