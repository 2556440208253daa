"""Everything that pinproof asks of uv, which sees the user's settings only as a cell's sources have them."""

import copy
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import tomli_w
from packaging.utils import canonicalize_name

from pinproof.base import limits
from pinproof.base.dependencies import FromIndex
from pinproof.base.errors import CouldNotTell
from pinproof.base.files import write_atomically
from pinproof.base.overrides import UvOverride, as_uv_settings
from pinproof.base.requirements import parsed
from pinproof.base.sources import Sources
from pinproof.base.uv_options import EXTRA_NEEDS, UvOptions, combined
from pinproof.system.index import Index, index_at
from pinproof.system.processes import OverlayMounts, Processes, TookTooLong
from pinproof.system.uv_admission import Admission
from pinproof.system.uv_cutoffs import Cutoffs
from pinproof.system.uv_indexes import CARRIER, UvIndexes
from pinproof.system.uv_messages import (
    NoUploadTimes,
    Resolution,
    UvFailed,
    read_resolution,
    unbuilt_package,
    unresolved_build_tools,
    with_indexes,
)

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
    # What the user's own packages among `requirements` require of the index.
    direct: Sequence[FromIndex] = ()

    @property
    def wanted(self) -> list[FromIndex]:
        return [*self.direct, *(FromIndex.of(each) for each in map(parsed, self.requirements) if not each.url)]

    @property
    def pins(self) -> dict[str, str]:
        """Each package that is asked for at one version, or that is to keep one."""
        asked = (FromIndex.of(parsed(text.partition(" #")[0])) for text in (*self.requirements, *self.constraints))
        own = {each.name: each.exact for each in self.direct if each.exact}
        return {**own, **self.preferred, **{each.name: each.exact for each in asked if each.exact}}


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

    def under(self, options: UvOptions) -> "Uv":
        return self.within(replace(self.index.sources, options=options))

    def resolve(self, request: ResolveRequest, refresh: Collection[str] = ()) -> Resolution:
        sources = self.index.sources
        uv = self.under(sources.options.for_build(request.pins)) if sources.options.table else self
        admission = Admission(self.index, request.pins if sources.cooldowns else {})
        while True:
            try:
                if not admission.widen(answer := uv._resolve(request, refresh, admission)):
                    return answer
            except (NoUploadTimes, UvFailed) as problem:
                if admission.widen(problem):
                    continue
                if isinstance(problem, UvFailed) and (lent := self._lent(request, problem, uv.index.sources.options)):
                    uv = self.under(lent)
                elif isinstance(problem, NoUploadTimes) and not request.cutoff:
                    where = " and ".join(each.where for each in sources.cooldowns)
                    raise CouldNotTell(
                        f"{where} cannot be applied: {problem}. Pin that package, or exempt it."
                    ) from None
                else:
                    raise

    def _lent(self, request: ResolveRequest, failure: UvFailed, tried: UvOptions) -> UvOptions | None:
        """A package that is built without isolation has no environment yet. So lend its build what else is wanted."""
        options, name, pins = self.index.sources.options, unbuilt_package(failure.output), request.pins
        if not name or not options.is_unisolated(name):
            return None
        others = (each for each in request.wanted if each.name not in (name, *options.named_by("no-build-isolation")))
        lent = [str(replace(each, specifier=f"=={pins[each.name]}") if each.name in pins else each) for each in others]
        wider = tried.over(UvOptions({EXTRA_NEEDS: {name: lent}}))
        return None if wider == tried else wider

    def _resolve(self, request: ResolveRequest, refresh: Collection[str], admission: Admission) -> Resolution:
        cutoffs = Cutoffs(self.index, request.cutoff, request.exempt, admission.exempt, admission.constraints)
        # uv does not count what a wheel requires as direct, and the user's own package reaches it as a wheel.
        direct = request.direct if self.index.sources.options.table.get("resolution") == "lowest-direct" else ()
        needs = [*request.requirements, *(str(replace(each, specifier="")) for each in direct)]
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            indexes = UvIndexes(cutoffs, self._scratch)
            assigning = [indexes.assigning_requirement(folder)] if indexes.assigned else []
            (folder / "needs.in").write_text("\n".join([*needs, *assigning]))
            (folder / "held.in").write_text("\n".join([*request.constraints, *cutoffs.ruled_out]))
            # uv keeps the versions in an existing output file where it can.
            (folder / "lock.txt").write_text("\n".join(f"{n}=={v}" for n, v in request.preferred.items()))
            arguments = ["pip", "compile", "needs.in", "-c", "held.in", "-o", "lock.txt", "--no-header"]
            arguments += ["--no-annotate", "--emit-index-annotation", "--verbose", f"--python={request.python}"]
            arguments.append(f"--no-emit-package={CARRIER}" if assigning else "--no-sources")
            arguments += [f"--refresh-package={package}" for package in refresh]
            arguments += ["--torch-backend=cpu"] if request.cpu_builds else []
            arguments += ["--prerelease=allow"] if request.prereleases else []
            settings = as_uv_settings(request.overrides)
            if request.portable:
                python = f"python_version == '{request.portable}'"
                settings["environments"] = [f"sys_platform == '{each}' and {python}" for each in ("linux", "darwin")]
                arguments += ["--universal", f"--python-version={request.portable}"]
            code, output = self._call(arguments, cutoffs, limit=limits.RESOLVE_SECONDS, cwd=folder, settings=settings)
            # uv holds a build's own requirements to the cutoff too, and an old release may predate every usable one.
            if request.cutoff and (tools := unresolved_build_tools(output) - set(request.exempt)):
                return self._resolve(replace(request, exempt=[*request.exempt, *sorted(tools)]), refresh, admission)
            solution = None if code else with_indexes((folder / "lock.txt").read_text())
            return read_resolution(
                output, None if solution is None else [self._line(indexes, *each) for each in solution]
            )

    def _line(self, indexes: UvIndexes, pin: str, url: str) -> str:
        address = url and self.index.recorded(indexes.source_at(url))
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
        isolated: bool = True,
    ) -> None:
        """Install one distribution, without its dependencies, into a prefix or else into python's environment."""
        arguments = ["pip", "install", "--no-deps", f"--python={python}"]
        arguments += [f"--prefix={prefix}"] if prefix else []
        arguments += ["--link-mode=copy"] if copy else []
        arguments += [] if isolated else ["--no-build-isolation"]
        name, limit = wanted.partition("==")[0], limits.INSTALL_SECONDS
        # uv would copy a build's variables and settings into the package's metadata, and they may hold a password.
        arguments += ["--no-installer-metadata"] if self.index.sources.options.shaping(name) else []
        # A lock has chosen the release. The cooldowns hold for what its build needs.
        cutoffs = Cutoffs(self.index, past_cooldown=[name] if "==" in wanted else [])
        doing = f"install {wanted}"
        if address := name in self.index.sources.assigned and self.index.recorded(*self.index.sources_of(name)):
            doing += f" from {index_at(address)}"
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            arguments += _from_assigned_indexes(UvIndexes(cutoffs, self._scratch), Path(folder), {name: wanted})
            Path(folder, "hashed.txt").write_text(" --hash=".join([wanted, *sorted(hashes)]))
            asked = ["-r", f"{folder}/hashed.txt"] if hashes else ["--", wanted]
            if cache.exists() and self._call([*arguments, "--offline", *asked], cutoffs, cache=cache)[0] == 0:
                return
            if wheel_size:
                limit = replace(limit, default=2 * limits.REQUEST_SECONDS.value() + wheel_size // _SLOWEST_DOWNLOAD)
            _check(doing, *self._call([*arguments, "--reinstall", *asked], cutoffs, cache=cache, limit=limit))

    def create_environment(self, python: Path, folder: Path) -> None:
        _check("create an environment", *self._call(["venv", "--no-project", f"--python={python}", str(folder)]))

    def build_wheel(
        self, place: BuildPlace, python: Path, out: Path, *, isolated: bool, cutoff: datetime | None
    ) -> None:
        arguments = ["build", "--wheel", "--no-sources", f"--python={python}", f"--out-dir={out}", str(place.folder)]
        arguments += [] if isolated else ["--no-build-isolation"]
        _check("build the package", *self._call(arguments, Cutoffs(self.index, cutoff), place=place))

    def add_packages(self, wanted: Sequence[str], python: Path, cutoff: datetime | None) -> None:
        """Install what a build requires, with its dependencies, into python's environment."""
        arguments, cutoffs = ["pip", "install", f"--python={python}"], Cutoffs(self.index, cutoff)
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            arguments += _from_assigned_indexes(
                UvIndexes(cutoffs, self._scratch), folder, {each: each for each in self.further_sources(wanted)}
            )
            (folder / "held.in").write_text("\n".join(self.index.sources.options.build_constraints))
            arguments += ["-c", str(folder / "held.in"), "--", *wanted]
            _check("install what the build requires", *self._call(arguments, cutoffs))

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
        cutoffs: Cutoffs | None = None,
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
            if cutoffs:  # The other commands ask no index, so no keyring need be opened for them.
                indexes, table = UvIndexes(cutoffs, self._scratch), self.index.sources.options.for_build({}).table
                own_settings.write_text(tomli_w.dumps(combined(indexes.settings() | cutoffs.settings(), table)))
                self.index.client.learn_secrets(settings=tomli_w.dumps(table))  # A build that fails may print them.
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


def _from_assigned_indexes(indexes: UvIndexes, folder: Path, wanted: Mapping[str, str]) -> list[str]:
    """The options that keep these requirements, by name, to the indexes that they are assigned to."""
    assigned = {name: text for name, text in wanted.items() if name in indexes.assigned}
    return ["-r", f"{indexes.write_carrier(folder, assigned)}/pyproject.toml"] if assigned else []


def _check(doing: str, code: int, output: str) -> None:
    if code:
        raise UvFailed(doing, output)
