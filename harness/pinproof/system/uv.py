"""Everything that pinproof asks of uv, with none of the user's uv settings in effect but those for indexes."""

import copy
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import tomli_w
from packaging.utils import canonicalize_name

from pinproof.base import limits
from pinproof.base.errors import CouldNotTell
from pinproof.base.files import write_atomically
from pinproof.base.overrides import UvOverride, as_uv_settings
from pinproof.base.sources import IndexSource, Sources
from pinproof.system.index import Index, index_at
from pinproof.system.processes import OverlayMounts, Processes, TookTooLong
from pinproof.system.uv_indexes import CARRIER, UvIndexes
from pinproof.system.uv_messages import Resolution, UvFailed, read_resolution, unresolved_build_tools, with_indexes

# uv gets only these variables. They say how to reach a compiler and the indexes, and how to search those.
_PASSED = re.compile(
    r"PATH|HOME|NETRC|CC|CXX|SDKROOT|LD_LIBRARY_PATH|(?i:(https?|all|no)_proxy)|SSL_(CERT_FILE|CERT_DIR|CLIENT_CERT)"
    r"|UV_(HTTP_TIMEOUT|HTTP_RETRIES|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|INDEX_STRATEGY|PYTHON_INSTALL_DIR)|XDG_DATA_HOME"
)
# A wheel's deadline assumes a download of at least this many bytes a second.
_SLOWEST_DOWNLOAD = 50_000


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
    overrides: Sequence[UvOverride] = ()
    # Otherwise uv takes a pre-release only where a requirement names one, or a package has no other release.
    prereleases: bool = False


@dataclass(frozen=True)
class BuildPlace:
    """Where a build backend runs."""

    folder: Path
    overlays: OverlayMounts = field(default_factory=OverlayMounts)
    # The variables that it gets besides uv's own.
    variables: Mapping[str, str] = field(default_factory=dict)


class Uv:
    def __init__(self, processes: Processes, index: Index, scratch: Path, metadata_cache: Path) -> None:
        self.processes = processes
        index.client.stopped = processes.stopped
        self.index = index
        self._scratch = scratch
        self._metadata_cache = metadata_cache

    def within(self, sources: Sources) -> "Uv":
        """The same uv, for a cell with these sources."""
        view = copy.copy(self)
        view.index = self.index.within(sources)
        return view

    def resolve(self, request: ResolveRequest, refresh: Iterable[str] = ()) -> Resolution:
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            indexes = UvIndexes(self.index)
            assigning = [indexes.assigning_requirement(folder)] if indexes.assigned else []
            (folder / "needs.in").write_text("\n".join([*request.requirements, *assigning]))
            (folder / "held.in").write_text("\n".join(request.constraints))
            # uv keeps the versions in an existing output file where it can.
            (folder / "lock.txt").write_text("\n".join(f"{n}=={v}" for n, v in request.preferred.items()))
            arguments = ["pip", "compile", "needs.in", "-c", "held.in", "-o", "lock.txt", "--no-header"]
            arguments += ["--no-annotate", "--emit-index-annotation", "--verbose", f"--python={request.python}"]
            arguments.append(f"--no-emit-package={CARRIER}" if assigning else "--no-sources")
            arguments += [f"--refresh-package={package}" for package in refresh]
            if request.cutoff:
                arguments += _as_of(request.cutoff)
                arguments += [f"--exclude-newer-package={package}=false" for package in request.exempt]
            arguments += ["--torch-backend=cpu"] if request.cpu_builds else []
            arguments += ["--prerelease=allow"] if request.prereleases else []
            settings = as_uv_settings(request.overrides)
            if request.portable:
                python = f"python_version == '{request.portable}'"
                settings["environments"] = [f"sys_platform == '{each}' and {python}" for each in ("linux", "darwin")]
                arguments += ["--universal", f"--python-version={request.portable}"]
            code, output = self._call(arguments, limit=limits.RESOLVE_SECONDS, cwd=folder, settings=settings)
            # uv holds a build's own requirements to the cutoff too, and an old release may predate every usable one.
            if request.cutoff and (tools := unresolved_build_tools(output) - set(request.exempt)):
                return self.resolve(replace(request, exempt=[*request.exempt, *sorted(tools)]), refresh=refresh)
            solution = None if code else with_indexes((folder / "lock.txt").read_text())
            return read_resolution(output, None if solution is None else [self._line(*each) for each in solution])

    def _line(self, pin: str, url: str) -> str:
        address = url and self.index.recorded(IndexSource(url))
        return f"{pin}  # from {address}" if address else pin

    def install(
        self,
        wanted: str,
        python: Path,
        cache: Path,
        *,
        prefix: Path | None = None,
        copy: bool = False,
        hashes: Collection[str] = (),
        wheel_size: int = 0,
    ) -> None:
        """Install one distribution, without its dependencies, into a prefix or else into python's environment."""
        arguments = ["pip", "install", "--no-deps", f"--python={python}"]
        arguments += [f"--prefix={prefix}"] if prefix else []
        arguments += ["--link-mode=copy"] if copy else []
        name, limit = wanted.partition("==")[0], limits.INSTALL_SECONDS
        doing = f"install {wanted}"
        if address := name in self.index.sources.assigned and self.index.recorded(*self.index.sources_of(name)):
            doing += f" from {index_at(address)}"
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            arguments += self._from_assigned_indexes(Path(folder), {name: wanted})
            Path(folder, "hashed.txt").write_text(" --hash=".join([wanted, *sorted(hashes)]))
            asked = ["-r", f"{folder}/hashed.txt"] if hashes else ["--", wanted]
            if cache.exists() and self._call([*arguments, "--offline", *asked], cache=cache)[0] == 0:
                return
            if wheel_size:
                limit = replace(limit, default=2 * limits.REQUEST_SECONDS.value() + wheel_size // _SLOWEST_DOWNLOAD)
            _check(doing, *self._call([*arguments, "--reinstall", *asked], cache=cache, limit=limit))

    def create_environment(self, python: Path, folder: Path) -> None:
        _check("create an environment", *self._call(["venv", "--no-project", f"--python={python}", str(folder)]))

    def build_wheel(
        self, place: BuildPlace, python: Path, out: Path, *, isolated: bool, cutoff: datetime | None
    ) -> None:
        arguments = ["build", "--wheel", "--no-sources", f"--python={python}", f"--out-dir={out}", str(place.folder)]
        arguments += [] if isolated else ["--no-build-isolation"]
        _check("build the package", *self._call([*arguments, *_as_of(cutoff)], place=place))

    def add_packages(self, wanted: Sequence[str], python: Path, cutoff: datetime | None) -> None:
        """Install what a build requires, with its dependencies, into python's environment."""
        arguments = ["pip", "install", f"--python={python}", *_as_of(cutoff)]
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            arguments += self._from_assigned_indexes(
                Path(folder), {each: each for each in self.further_sources(wanted)}
            )
            _check("install what the build requires", *self._call([*arguments, "--", *wanted]))

    def _from_assigned_indexes(self, folder: Path, wanted: Mapping[str, str]) -> list[str]:
        """The options that keep these requirements, by name, to the indexes that they are assigned to."""
        indexes = UvIndexes(self.index)
        assigned = {name: text for name, text in wanted.items() if name in indexes.assigned}
        return ["-r", f"{indexes.write_carrier(folder, assigned)}/pyproject.toml"] if assigned else []

    def further_sources(self, wanted: Sequence[str]) -> dict[str, list[str]]:
        """The addresses of the indexes for each of these requirements that must not come from the default one."""
        index = self.index
        names = (canonicalize_name(name[0]) for text in wanted if (name := re.match(r"[\w.-]+", text)))
        return {name: [*map(index.recorded, index.sources_of(name))] for name in names if index.has_own_source(name)}

    def run_python(self, python: Path, arguments: Sequence[str], place: BuildPlace) -> None:
        """Run Python with the variables that a build has. Whether it succeeds is not checked."""
        words = ["run", "--no-project", f"--python={python}", "--", "python", *arguments]
        self._call(words, cwd=place.folder, place=place)

    def find_python(self, version: str) -> Path | None:
        code, output = self._call(["python", "find", "--system", "--no-project", version])
        return None if code else Path(output.strip().splitlines()[-1])

    def _call(
        self,
        arguments: list[str],
        *,
        cache: Path | None = None,
        cwd: Path | None = None,
        settings: Mapping[str, object] | None = None,
        limit: limits.Limit = limits.INSTALL_SECONDS,
        place: BuildPlace | None = None,
    ) -> tuple[int, str]:
        from uv import find_uv_bin

        env = {name: value for name, value in self.index.client.variables.items() if _PASSED.fullmatch(name)}
        env |= place.variables if place else {}
        env |= {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1", "UV_NO_WRAP": "1", "LANG": "C.UTF-8"}
        env |= {"UV_CACHE_DIR": str(cache or self._metadata_cache), "TMPDIR": str(self._scratch)}
        with tempfile.TemporaryDirectory(dir=self._scratch) as home:
            write_atomically(own_settings := Path(home, "uv/uv.toml"), "")
            if arguments[0] in ("pip", "build"):  # The others ask no index, so no keyring need be opened for them.
                indexes = UvIndexes(self.index)
                own_settings.write_text(indexes.settings())
                env |= indexes.variables()
                if indexes.has_path_token:  # uv's cache holds whole URLs, so it must not outlast the run.
                    env["UV_CACHE_DIR"] = f"{home if cache else self._scratch}/cache"
            if cwd and settings:
                # uv takes these settings only from a pyproject.toml, which UV_CONFIG_FILE would hide. So the user's
                # own settings are hidden by putting ours in their place.
                (cwd / "pyproject.toml").write_text(tomli_w.dumps({"tool": {"uv": {**settings, "workspace": {}}}}))
                write_atomically(cwd / "uv/uv.toml", "")
                env |= {"XDG_CONFIG_HOME": home, "XDG_CONFIG_DIRS": str(cwd)}
            else:
                env["UV_CONFIG_FILE"] = str(own_settings)
            overlays = place.overlays if place else None
            try:
                code, output = self.processes.capture([find_uv_bin(), *arguments], env, cwd, limit.value(), overlays)
            except TookTooLong as problem:
                # uv's own timeout begins anew with each byte, so it never ends a download that trickles.
                raise CouldNotTell(f"{problem}. If the index is just slow, raise {limit.variable}.") from None
        return code, self.index.redact(output)


def _as_of(cutoff: datetime | None) -> list[str]:
    return [f"--exclude-newer={cutoff.isoformat()}"] if cutoff else []


def _check(doing: str, code: int, output: str) -> None:
    if code:
        raise UvFailed(doing, output)
