"""Resolves a cell to its lock. Unpinned packages resolve as of the cell's era: a week after its newest pin."""

import contextlib
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec
from packaging.version import Version

from pinproof.base import requirements
from pinproof.base.dependencies import FromIndex, from_index, names_of
from pinproof.base.errors import CouldNotTell
from pinproof.base.files import digest, write_atomically
from pinproof.base.memo import Memo
from pinproof.base.sources import Sources
from pinproof.lock import committed, cpu_builds, lockfile, tool_versions
from pinproof.lock.inputs import LockInputs, inputs_of
from pinproof.lock.lockfile import Lock, Pin
from pinproof.lock.provenance import Provenance, from_its_sources, without_stray_labels
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.system.cache import Cache
from pinproof.system.index import Index, index_at
from pinproof.system.index_pages import Release
from pinproof.system.machine import PLATFORM, Interpreter, Machine
from pinproof.system.uv import ResolveRequest, Uv
from pinproof.system.uv_messages import NoUploadTimes, Resolution
from pinproof.wheels.builds import FindLender
from pinproof.wheels.local_wheels import LocalPackages

ERA = timedelta(days=7)
_ERA_EXTENSIONS = [timedelta(days=days) for days in (7, 30, 90, 180, 365, 730)]


class _StoredResolution(msgspec.Struct):
    lock: Lock | None = None
    conflict: str = ""
    # There was a lock, which is not kept since the index can still change it.
    was_solved: bool = False


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Resolver:
    def __init__(
        self,
        uv: Uv,
        index: Index,
        machine: Machine,
        local: LocalPackages,
        cache: Cache,
        first_lender: Callable[[Cell], FindLender],
    ) -> None:
        self._uv = uv
        self._index = index
        self._machine = machine
        self._local = local
        self._first_lender = first_lender
        self._cache = cache
        self._resolved: Memo[str, Lock | NotRun] = Memo()
        self._tool_resolutions: Memo[str, Resolution] = Memo()

    def needs(self, cell: Cell, lender: FindLender | None = None) -> LockInputs:
        python, index = self._machine.python(cell.python), self._index_of(cell)
        plain, local = without_stray_labels(cell, index), self._local.within(cell.request.sources)
        needs = inputs_of(plain, python, local, lender or self._first_lender(cell), committed.commits(cell))
        needs = replace(needs, provenance=Provenance.of(index))
        if needs.spare and (more := _mentioned(needs.spare, self._resolve(cell, needs, False), python)):
            return self.needs(cell.asking(requirements=(*cell.request.requirements, *map(FromIndex, more))), lender)
        return needs

    def resolve(self, cell: Cell, *, portable: bool = False) -> Lock | NotRun:
        """A portable lock holds on Linux and macOS; any other, on this machine."""
        return self._resolve(cell, self.needs(cell), portable)

    def was_solved(self, cell: Cell) -> bool:
        """Whether the cell is known to have a lock, without asking the index for today's."""
        stored = self._stored(self._key(cell, self.needs(cell), False))
        return bool(stored.lock or stored.was_solved)

    def _resolve(self, cell: Cell, needs: LockInputs, portable: bool) -> Lock | NotRun:
        key = self._key(cell, needs, portable)
        return self._resolved.get(key, lambda: self._stored_or_new(key, cell, needs, portable))

    def _key(self, cell: Cell, needs: LockInputs, portable: bool) -> str:
        local = [(package.name, package.version) for package in needs.local]
        question = (
            needs.fingerprint,
            needs.tools,
            local,
            cell.request.as_of,
            dict(cell.request.held),
            dict(cell.request.preferred),
            portable,
        )
        tools = (cell.target.kind, cell.target.oldest_tools, cell.request.tools_as_of)
        overridden = [str(each.wanted) for each in needs.overridden]
        return digest(
            question, tools, overridden, needs.python.full_version, PLATFORM, self._sources_key(cell.request.sources)
        )

    def for_cpu(self, cell: Cell, needs: LockInputs, lock: Lock, swap: bool) -> Lock:
        """Drop the packages that only torch's GPU build needs, if the lock has the CPU build or is to `swap` it in."""
        held = lockfile.versions(lock.pins, needs.python.markers)
        has_spares = (
            "torch" in held and cpu_builds.is_cpu_build(held["torch"]) and cpu_builds.listed_libraries(cell, needs)
        )
        if "torch" not in held or not (swap or has_spares):
            return lock

        def solve(request: ResolveRequest, sources: Sources) -> tuple[Pin, ...]:
            if (answer := self._ask(request, cell, sources)).lines is None:
                raise CouldNotTell(f"no CPU-only build was found for this lock: {answer.explanation}")
            return _pins(answer, needs.python, portable=False)

        key = digest("cpu", swap, needs.fingerprint, held, PLATFORM, self._sources_key(cell.request.sources))
        path = self._cache.resolutions / f"{key}.json"
        try:
            pins = msgspec.json.decode(path.read_bytes(), type=tuple[Pin, ...])
        except (OSError, ValueError):
            pins = cpu_builds.pins_for_cpu(cell, needs, held, swap, solve)
            write_atomically(path, msgspec.json.encode(pins))
        dropped = sorted(cpu_builds.listed_libraries(cell, needs) - {pin.name for pin in pins})
        return msgspec.structs.replace(lock, pins=pins, dropped=tuple(dropped))

    def _index_of(self, cell: Cell) -> Index:
        return self._index.within(cell.request.sources)

    def _sources_key(self, sources: Sources) -> object:
        index = self._index.within(sources)
        strategy = index.client.variables.get("UV_INDEX_STRATEGY")
        key = index.settings.default.address, Provenance.of(index), [each.merged for each in index.searched], strategy
        return (*key, "--pre") if index.admits_prereleases else key

    def _stored(self, key: str) -> _StoredResolution:
        """A lock holds for good. All else holds for a day, since a later release can end a conflict."""
        path = self._cache.resolutions / f"{key}.json"
        with contextlib.suppress(OSError, ValueError):
            stored = msgspec.json.decode(path.read_bytes(), type=_StoredResolution)
            if stored.lock or datetime.now().timestamp() - path.stat().st_mtime < 24 * 3600:
                return stored
        return _StoredResolution()

    def _stored_or_new(self, key: str, cell: Cell, needs: LockInputs, portable: bool) -> Lock | NotRun:
        path, stored = self._cache.resolutions / f"{key}.json", self._stored(key)
        if not portable and (stored.lock or stored.conflict):
            return stored.lock or NotRun("conflict", stored.conflict)
        began = timestamp(datetime.now(UTC))
        result = self._solve_with_or_without_era(cell, needs, portable)
        with contextlib.suppress(OSError):
            # Until a cutoff has passed, the index can still change the answer.
            if isinstance(result, Lock) and result.cutoff < began:
                write_atomically(path, msgspec.json.encode(_StoredResolution(lock=result)))
            elif isinstance(result, Lock):
                write_atomically(path, msgspec.json.encode(_StoredResolution(was_solved=True)))
            elif result.outcome == "conflict" and cell.request.as_of != "today":
                write_atomically(path, msgspec.json.encode(_StoredResolution(conflict=result.reason)))
        return result

    def _solve_with_or_without_era(self, cell: Cell, needs: LockInputs, portable: bool) -> Lock | NotRun:
        """Many private indexes give no upload times. That matters only if some package is left to the resolver."""
        try:
            return self._solve(cell, needs, portable)
        except NoUploadTimes as problem:
            lack = f"eras and dates are unavailable, because {problem}"
        lock = self._solve(cell.asking(as_of="today"), needs, portable)
        if isinstance(lock, NotRun):
            return lock
        fixed = {*needs.exact, *cell.request.held, *needs.locked, *cell.request.preferred}
        if not (unpinned := ", ".join(sorted({pin.name for pin in lock.pins} - fixed))):
            return lock
        # Installing a pin file gives today's releases for whatever it leaves open, and a new lock says what it took.
        if not cell.request.as_of and (portable or cell.request.held or cell.request.needs.locked):
            return msgspec.structs.replace(lock, note=f"Today's releases of {unpinned} were taken: {lack}.")
        raise CouldNotTell(f"{lack}. Pin {unpinned} too, or give --as-of today.")

    def _solve(self, cell: Cell, needs: LockInputs, portable: bool) -> Lock | NotRun:
        releases = [self._release(cell, name, version) for name, version in needs.exact.items()]
        if not portable and (reason := missing_wheel(releases, needs.python)):
            return NotRun("unsupported", reason)
        local = {package.name for package in needs.local}
        held = [f"{n}=={v}" for n, v in cell.request.held.items() if n not in cell.pins and n not in local]
        request = ResolveRequest(
            requirements=needs.requirements,
            python=needs.python.path,
            constraints=[*held, *needs.constraints, *needs.overriding.constraints],
            overrides=needs.overriding.applied,
            preferred={**needs.locked, **cell.request.preferred},
            cutoff=_cutoff(cell, releases),
            # A pinned release may have got its wheel for this Python months later.
            exempt=sorted({*needs.exact, *cell.request.held, *needs.locked}),
            portable=cell.python if portable else None,
            prereleases=self._index.admits_prereleases,
        )
        answer = self._ask(request, cell)
        if answer.lines is None:
            at_any_time = self._ask(replace(request, cutoff=None), cell) if request.cutoff else answer
            if at_any_time.lines is None:
                return self._solve(cell, needs, False) if portable else self._refusal(cell, needs, at_any_time)
            has_tool = any(pin.name in needs.tools for pin in _pins(at_any_time, needs.python, portable))
            later = self._with_later_tools(cell, needs, request) if has_tool else (request, answer)
            request, answer = later if later[1].lines else self._move_cutoff(cell, request, answer, at_any_time)
        elif request.cutoff and any(_is_too_old(pin, needs) for pin in _pins(answer, needs.python, portable)):
            later = self._with_later_tools(cell, needs, request)
            request, answer = later if later[1].lines else (request, answer)
        pins = _pins(answer, needs.python, portable)
        tools = self._test_tools(cell, needs, pins, request.portable, _tools_era(cell, request)) if needs.tools else ()
        return Lock(pins, timestamp(request.cutoff or datetime.now(UTC)), tools)

    def _release(self, cell: Cell, name: str, version: str) -> Release:
        self._check_name(cell, name)
        index = self._index_of(cell)
        if release := index.release(name, version):
            return release
        raise index.no_such_release(name, f"{_where(cell, name)}: {name} has no release {version}.")

    def _check_name(self, cell: Cell, name: str) -> None:
        self._index_of(cell).named_releases(name, _where(cell, name), {*cell.pins, *cell.target.package_names()})

    def _move_cutoff(
        self, cell: Cell, request: ResolveRequest, refusal: Resolution, at_any_time: Resolution
    ) -> tuple[ResolveRequest, Resolution]:
        """Find a later cutoff at which the pins resolve. A date that the user gave is never moved."""
        if cell.request.as_of or request.cutoff is None:
            raise CouldNotTell(f"these pins can be installed today, but not as of that date: {refusal.explanation}")
        for later in (request.cutoff + step for step in _ERA_EXTENSIONS):
            if later < datetime.now(UTC) and (answer := self._ask(replace(request, cutoff=later), cell)).lines:
                return replace(request, cutoff=later), answer
        return replace(request, cutoff=None), at_any_time

    def _refusal(self, cell: Cell, needs: LockInputs, answer: Resolution) -> NotRun:
        for wanted in needs.indexed:
            if wanted.name in answer.unseen and wanted.specifier and wanted.name not in needs.exact:
                asked = requirements.Range(wanted.specifier)
                self._index_of(cell).matching(wanted.name, asked, _where(cell, wanted.name))
        return NotRun("unsupported" if answer.lacks_wheel else "conflict", answer.explanation)

    def _ask(self, request: ResolveRequest, cell: Cell, sources: Sources | None = None) -> Resolution:
        """Resolve, and rule out a faulty index. uv treats a 403, a 404 or a login page as a package with no releases.
        So if it found none of some package, pinproof fetches that page itself, and uv must then repeat its answer."""
        named = names_of(cell.request.requirements)
        local = set(re.findall(r"(?m)^([\w.-]+)\S* @ file:", "\n".join([*request.requirements, *request.constraints])))
        index, uv = (
            self._index.within(sources or cell.request.sources),
            self._uv.within(sources or cell.request.sources),
        )
        previous: Resolution | None = None
        for _ in range(4):
            answer = uv.resolve(request, refresh=previous.unseen if previous else ())
            answer = replace(answer, unseen=answer.unseen - local)
            if not answer.unseen or (previous and (answer.lines, answer.unseen) == (previous.lines, previous.unseen)):
                return answer if request.cpu_builds else from_its_sources(answer, index)
            for name in sorted(answer.unseen):
                if name in named:
                    self._check_name(cell, name)
                index.fetch(name)
            previous = answer
        raise CouldNotTell(f"the index keeps changing its answer about {', '.join(sorted(answer.unseen))}")

    def _with_later_tools(
        self, cell: Cell, needs: LockInputs, request: ResolveRequest
    ) -> tuple[ResolveRequest, Resolution]:
        """Let the test tools that a project asks for be newer than the cutoff, and keep all else in its era."""
        tools = self._test_tools(cell, needs, (), request.portable, request.cutoff)
        exempt = sorted({*request.exempt, *(pin.name for pin in tools)})
        later = replace(
            request, exempt=exempt, preferred={pin.name: pin.version for pin in tools} | {**request.preferred}
        )
        return later, self._ask(later, cell)

    def _test_tools(
        self, cell: Cell, needs: LockInputs, pins: tuple[Pin, ...], portable: str | None, era: datetime | None
    ) -> tuple[Pin, ...]:
        """Resolve the test tools of an era, or else the newest ones, that change no pin of the lock."""
        fixed = {pin.name for pin in pins} | {package.name for package in needs.local} | cell.request.locked.keys()
        newest = [f"{name}>={tool_versions.OLDEST[name]}" for name in needs.tools]
        # A project that is itself a tool, or a dependency of one, is not to be looked up on the index.
        own = [replace(package, extras="").requirement for package in needs.local]
        request = ResolveRequest(newest, needs.python.path, own, cell.request.locked, portable=portable)
        free = [name for name in needs.tools if name not in fixed]
        index = self._index_of(cell)
        if era and (dated := tool_versions.of_era(free, era, cell.python, cell.target.oldest_tools, index)):
            # A tool that the lock has may need dependencies that are newer than those of the others.
            cutoff = dated[1] if len(free) == len(needs.tools) else None
            older = replace(request, requirements=[*newest, *dated[0]], cutoff=cutoff)
            with contextlib.suppress(NoUploadTimes):
                if isinstance(found := self._fitting(cell, needs, pins, older), tuple):
                    return found
        if isinstance(found := self._fitting(cell, needs, pins, request), tuple):
            return found
        raise CouldNotTell(f"no {' and '.join(needs.tools)} fit this lock: {found.explanation}")

    def _fitting(
        self, cell: Cell, needs: LockInputs, pins: tuple[Pin, ...], request: ResolveRequest
    ) -> tuple[Pin, ...] | Resolution:
        """Only the pins that the tools depend on become constraints, so that most cells share one answer."""
        local = [Pin(package.name, package.version) for package in needs.local]
        shared: list[Pin] = []
        while True:
            constraints = [*request.constraints, *map(str, shared)]
            asked = replace(request, constraints=constraints, exempt=sorted({pin.name for pin in shared}))
            answer = self._tool_resolutions.get(
                digest(asked, self._sources_key(cell.request.sources)), partial(self._ask, asked, cell)
            )
            if answer.lines is None:
                return answer
            found = _pins(answer, needs.python, bool(request.portable))
            names = {pin.name for pin in found}
            more = [pin for pin in pins if pin.name in names and pin not in shared]
            if not more:
                here = lockfile.versions([*pins, *local], needs.python.markers)
                return tuple(pin for pin in found if pin.name not in here)
            shared += more


def missing_wheel(releases: list[Release], python: Interpreter) -> str | None:
    for release in releases:
        if release.file_for(python.tags) is None:
            return f"{release.name} {release.version} has no wheel for Python {python.version} on {PLATFORM}"
    return None


def _mentioned(names: Collection[str], answer: Lock | NotRun, python: Interpreter) -> list[str]:
    """Those of the packages that a lock has, or that are named as the reason why there is none."""
    if isinstance(answer, Lock):
        return sorted(lockfile.versions(answer.pins, python.markers).keys() & names)
    return sorted(set(re.findall(r"\w[\w-]*", answer.reason)).intersection(names))


def _where(cell: Cell, name: str) -> str:
    typed = any(re.match(rf"{re.escape(name)}(?![\w.-])", option, re.IGNORECASE) for option in cell.options)
    origin = next(
        (each.origin for each in from_index(cell.request.requirements) if each.name == name and each.origin), None
    )
    return "The command line" if typed else f"{origin or cell.target.manifest.source}: {name}"


def _is_too_old(pin: Pin, needs: LockInputs) -> bool:
    return pin.name in needs.tools and Version(pin.version) < tool_versions.oldest_for(pin.name, needs.python.version)


def _tools_era(cell: Cell, request: ResolveRequest) -> datetime | None:
    """A scenario's checks are written today for releases of any age, so they get today's tools."""
    if cell.target.is_self_contained or cell.request.tools_as_of == "today":
        return None
    return cell.request.tools_as_of or request.cutoff


def _cutoff(cell: Cell, releases: list[Release]) -> datetime | None:
    if cell.request.as_of:
        return None if cell.request.as_of == "today" else cell.request.as_of
    for release in releases:
        if release.uploaded is None:
            raise NoUploadTimes(f"{index_at(release.index)} gives no upload time for {release.name} {release.version}")
    newest = max((release.uploaded for release in releases if release.uploaded), default=None)
    return (newest + ERA).replace(microsecond=0) if newest else None


def _pins(answer: Resolution, python: Interpreter, portable: bool) -> tuple[Pin, ...]:
    lines = [line for line in answer.lines or () if line.strip() and " @ file:" not in line]
    if any(" @ " in line for line in lines):
        raise CouldNotTell("a dependency is required by URL, and a lock holds only releases from the index")
    pins = [lockfile.parse_pin(line, "uv's answer") for line in lines]
    return tuple(lockfile.without_redundant_marker(pin, python.markers) if portable else pin for pin in pins)
