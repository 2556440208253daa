"""Everything that pinproof asks of uv, with none of the user's uv settings in effect but those for indexes."""

import copy
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from packaging.utils import canonicalize_name

from pinproof.base import limits
from pinproof.base.errors import CouldNotTell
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
# A wheel gets the time that it would take at this many bytes a second.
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
                arguments.append(f"--exclude-newer={request.cutoff.isoformat()}")
                arguments += [f"--exclude-newer-package={package}=false" for package in request.exempt]
            arguments += ["--torch-backend=cpu"] if request.cpu_builds else []
            arguments += ["--prerelease=allow"] if request.prereleases else []
            settings = as_uv_settings(request.overrides)
            if request.portable:
                python = f"python_version == '{request.portable}'"
                systems = [f"\"sys_platform == '{system}' and {python}\"" for system in ("linux", "darwin")]
                settings += f"environments = [{', '.join(systems)}]"
                arguments += ["--universal", f"--python-version={request.portable}"]
            code, output = self._call(arguments, self._metadata_cache, folder, settings, limits.RESOLVE_SECONDS)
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
        name, limit, indexes = wanted.partition("==")[0], limits.INSTALL_SECONDS, UvIndexes(self.index)
        doing = f"install {wanted}"
        if address := name in self.index.sources.assigned and self.index.recorded(*self.index.sources_of(name)):
            doing += f" from {index_at(address)}"
        with tempfile.TemporaryDirectory(dir=self._scratch) as temporary:
            folder = Path(temporary)
            if name in indexes.assigned:
                arguments += ["-r", str(indexes.write_carrier(folder, {name: wanted}) / "pyproject.toml")]
            (folder / "hashed.txt").write_text(" --hash=".join([wanted, *sorted(hashes)]))
            asked = ["-r", str(folder / "hashed.txt")] if hashes else ["--", wanted]
            if cache.exists() and self._call([*arguments, "--offline", *asked], cache)[0] == 0:
                return
            if wheel_size:
                limit = replace(limit, default=2 * limits.REQUEST_SECONDS.value() + wheel_size // _SLOWEST_DOWNLOAD)
            self._checked(doing, [*arguments, "--reinstall", *asked], cache, limit)

    def create_environment(self, python: Path, folder: Path) -> None:
        self._checked("create an environment", ["venv", "--no-project", f"--python={python}", str(folder)])

    def build_wheel(
        self, place: BuildPlace, python: Path, out: Path, *, isolated: bool, cutoff: datetime | None
    ) -> None:
        arguments = ["build", "--wheel", "--no-sources", f"--python={python}", f"--out-dir={out}", str(place.folder)]
        arguments += [f"--exclude-newer={cutoff.isoformat()}"] if cutoff else []
        code, output = self._call(
            arguments + ["--no-build-isolation"] * (not isolated), self._metadata_cache, place=place
        )
        if code:
            raise UvFailed("build the package", output)

    def add_packages(self, wanted: Sequence[str], python: Path, cutoff: datetime | None) -> None:
        """Install what a build requires, with its dependencies, into python's environment."""
        arguments = ["pip", "install", f"--python={python}"]
        arguments += [f"--exclude-newer={cutoff.isoformat()}"] if cutoff else []
        indexes = UvIndexes(self.index)
        assigned = {name: name for name in self.further_sources(wanted) if name in indexes.assigned}
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            arguments += ["-r", str(indexes.write_carrier(Path(folder), assigned) / "pyproject.toml")] * bool(assigned)
            self._checked("install what the build requires", [*arguments, "--", *wanted])

    def further_sources(self, wanted: Sequence[str]) -> dict[str, list[str]]:
        """The addresses of the indexes for each of these requirements that must not come from the default one."""
        index = self.index
        names = (canonicalize_name(name[0]) for text in wanted if (name := re.match(r"[\w.-]+", text)))
        return {name: [*map(index.recorded, index.sources_of(name))] for name in names if index.has_own_source(name)}

    def run_python(self, python: Path, arguments: Sequence[str], place: BuildPlace) -> None:
        """Run Python with the variables that a build has. Whether it succeeds is not checked."""
        words = ["run", "--no-project", f"--python={python}", "--", "python", *arguments]
        self._call(words, self._metadata_cache, place.folder, place=place)

    def find_python(self, version: str) -> Path | None:
        code, output = self._call(["python", "find", "--system", "--no-project", version], self._metadata_cache)
        return None if code else Path(output.strip().splitlines()[-1])

    def _checked(
        self, doing: str, arguments: list[str], cache: Path | None = None, limit: limits.Limit = limits.INSTALL_SECONDS
    ) -> None:
        code, output = self._call(arguments, cache or self._metadata_cache, limit=limit)
        if code:
            raise UvFailed(doing, output)

    def _call(
        self,
        arguments: list[str],
        cache: Path,
        folder: Path | None = None,
        settings: str = "",
        limit: limits.Limit = limits.INSTALL_SECONDS,
        place: BuildPlace | None = None,
    ) -> tuple[int, str]:
        from uv import find_uv_bin

        env = {name: value for name, value in self.index.client.variables.items() if _PASSED.fullmatch(name)}
        env |= place.variables if place else {}
        env |= {"UV_CACHE_DIR": str(cache), "UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1", "UV_NO_WRAP": "1"}
        env |= {"TMPDIR": str(self._scratch), "LANG": "C.UTF-8"}
        with tempfile.TemporaryDirectory(dir=self._scratch) as home:
            own_settings = Path(home, "uv/uv.toml")
            own_settings.parent.mkdir()
            own_settings.touch()
            if arguments[0] in ("pip", "build"):  # The others ask no index, so no keyring need be opened for them.
                indexes = UvIndexes(self.index)
                own_settings.write_text(indexes.settings())
                env |= indexes.variables()
                if indexes.has_path_token:  # uv's cache holds whole URLs, so it must not outlast the run.
                    env["UV_CACHE_DIR"] = str(
                        (self._scratch if cache == self._metadata_cache else Path(home)) / "cache"
                    )
            if folder and settings:
                # uv takes these settings only from a pyproject.toml, which UV_CONFIG_FILE would hide. So the user's
                # own settings are hidden by putting ours in their place.
                (folder / "pyproject.toml").write_text(f"[tool.uv]\n{settings}\n[tool.uv.workspace]\n")
                (folder / "uv").mkdir()
                (folder / "uv/uv.toml").touch()
                env |= {"XDG_CONFIG_HOME": home, "XDG_CONFIG_DIRS": str(folder)}
            else:
                env["UV_CONFIG_FILE"] = str(own_settings)
            try:
                argv = [find_uv_bin(), *arguments]
                code, output = self.processes.capture(
                    argv, env, folder, limit.value(), place.overlays if place else None
                )
            except TookTooLong as problem:
                # uv's own timeout begins anew with each byte, so it never ends a download that trickles.
                raise CouldNotTell(f"{problem}. If the index is just slow, raise {limit.variable}.") from None
        return code, self.index.redact(output)
