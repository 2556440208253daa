"""Resolves a cell to its lock. Unpinned packages resolve as of the cell's era: a week after its newest pin."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec

from pinproof.base import requirements
from pinproof.base.dependencies import FromIndex, from_index, from_paths, names_of, unpinned
from pinproof.base.errors import CouldNotTell, InputError
from pinproof.base.files import digest, write_atomically
from pinproof.base.memo import Memo
from pinproof.lock import lockfile
from pinproof.lock.local_wheels import LocalPackage, LocalPackages
from pinproof.lock.lockfile import Lock, Pin
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.system.cache import Cache
from pinproof.system.index import Index
from pinproof.system.index_pages import Release
from pinproof.system.machine import PLATFORM, Interpreter, Machine
from pinproof.system.uv import ResolveRequest, Uv
from pinproof.system.uv_messages import Resolution

ERA = timedelta(days=7)
_ERA_EXTENSIONS = [timedelta(days=days) for days in (7, 30, 90, 180, 365, 730)]
# The oldest release of each tool that pinproof's code in a cell works with.
_OLDEST_TOOLS = {"pytest": "7", "hypothesis": "6", "nbclient": "0.7", "ipykernel": "6"}


@dataclass(frozen=True)
class LockInputs:
    """All that a cell's lock depends on, besides the time."""

    python: Interpreter
    # The requirements that come from the index, including the cell's pins.
    indexed: tuple[FromIndex, ...]
    # The releases that set the era: the pins, and requirements written with `==`.
    exact: Mapping[str, str]
    local: tuple[LocalPackage, ...]
    # The packages that the overlay adds in order to run the target.
    tools: tuple[str, ...]

    @property
    def requirements(self) -> list[str]:
        return [*map(str, self.indexed), *(package.requirement for package in self.local)]

    @property
    def fingerprint(self) -> str:
        """A digest of these inputs that is the same on every machine, so that a committed lock can hold it."""
        local = [(package.name, package.extras, package.requires) for package in self.local]
        return digest(self.python.version, sorted(map(str, self.indexed)), local, bool(self.tools))[:12]


class _StoredResolution(msgspec.Struct):
    lock: Lock | None = None
    conflict: str = ""


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Resolver:
    def __init__(self, uv: Uv, index: Index, machine: Machine, local: LocalPackages, cache: Cache) -> None:
        self._uv = uv
        self._index = index
        self._machine = machine
        self._local = local
        self._cache = cache
        self._resolved: Memo[str, Lock | NotRun] = Memo()
        self._overlays: Memo[str, tuple[Pin, ...]] = Memo()

    def needs(self, cell: Cell) -> LockInputs:
        python = self._machine.python(cell.python)
        local = tuple(self._local.get(each, python) for each in from_paths(cell.requirements))
        if clash := next((package.name for package in local if package.name in cell.pins), None):
            raise InputError(f"{clash} is both pinned and given as a local package. Drop one of the two.")
        given = {*cell.pins, *cell.held, *(package.name for package in local)}
        wanted = from_index(unpinned(cell.requirements, given))
        exact = {each.name: each.exact for each in wanted if each.exact and each.applies(python.markers)}
        pins = [FromIndex(name, f"=={version}") for name, version in cell.pins.items()]
        return LockInputs(python, (*pins, *wanted), {**cell.pins, **exact}, local, cell.target.tools)

    def resolve(self, cell: Cell, *, portable: bool = False) -> Lock | NotRun:
        """A portable lock holds on Linux and macOS; any other, on this machine."""
        needs = self.needs(cell)
        local = [(package.name, package.version) for package in needs.local]
        question = (needs.fingerprint, needs.tools, local, cell.as_of, dict(cell.held), dict(cell.preferred), portable)
        key = digest(question, needs.python.full_version, PLATFORM, self._index.public_url)
        return self._resolved.get(key, lambda: self._stored_or_new(key, cell, needs, portable))

    def with_cpu_builds(self, cell: Cell, lock: Lock) -> Lock:
        """Swap torch for its CPU-only build, and drop the packages that only the GPU build needs."""
        needs = self.needs(cell)
        held = lockfile.versions(lock.pins, needs.python.markers)
        if "torch" not in held:
            return lock
        path = self._cache.resolutions / f"{digest('cpu', needs.fingerprint, held, PLATFORM)}.json"
        try:
            pins = msgspec.json.decode(path.read_bytes(), type=tuple[Pin, ...])
        except (OSError, ValueError):
            constraints = [f"{name}=={version}" for name, version in held.items()]
            request = ResolveRequest(needs.requirements, needs.python.path, constraints, cpu_builds=True)
            pins = self._solve_or_fail(request, cell, needs.python, "no CPU-only build was found for this lock")
            write_atomically(path, msgspec.json.encode(pins))
        return Lock(pins, lock.cutoff, lock.overlay)

    def _stored_or_new(self, key: str, cell: Cell, needs: LockInputs, portable: bool) -> Lock | NotRun:
        path = self._cache.resolutions / f"{key}.json"
        with contextlib.suppress(OSError, ValueError):
            stored = msgspec.json.decode(path.read_bytes(), type=_StoredResolution)
            # A later release of some dependency can end a conflict.
            recent = datetime.now().timestamp() - path.stat().st_mtime < 24 * 3600
            if not portable and (stored.lock or (stored.conflict and recent)):
                return stored.lock or NotRun("conflict", stored.conflict)
        began = timestamp(datetime.now(UTC))
        result = self._solve(cell, needs, portable)
        with contextlib.suppress(OSError):
            # Until a cutoff has passed, the index can still change the answer.
            if isinstance(result, Lock) and result.cutoff < began:
                write_atomically(path, msgspec.json.encode(_StoredResolution(lock=result)))
            elif isinstance(result, NotRun) and result.outcome == "conflict" and cell.as_of != "today":
                write_atomically(path, msgspec.json.encode(_StoredResolution(conflict=result.reason)))
        return result

    def _solve(self, cell: Cell, needs: LockInputs, portable: bool) -> Lock | NotRun:
        releases = [self._release(cell, name, version) for name, version in needs.exact.items()]
        if not portable and (reason := missing_wheel(releases, needs.python)):
            return NotRun("unsupported", reason)
        local = {package.name for package in needs.local}
        request = ResolveRequest(
            requirements=needs.requirements,
            python=needs.python.path,
            constraints=[f"{n}=={v}" for n, v in cell.held.items() if n not in cell.pins and n not in local],
            preferred=cell.preferred,
            cutoff=_cutoff(cell, releases),
            # A pinned release may have got its wheel for this Python months later.
            exempt=sorted({*needs.exact, *cell.held}),
            portable=cell.python if portable else None,
        )
        answer = self._ask(request, cell)
        if answer.lines is None:
            at_any_time = self._ask(replace(request, cutoff=None), cell) if request.cutoff else answer
            if at_any_time.lines is None:
                return self._solve(cell, needs, False) if portable else self._refusal(cell, needs, at_any_time)
            request, answer = self._move_cutoff(cell, request, answer, at_any_time)
        pins = _pins(answer, needs.python, portable)
        overlay = self._overlay(cell, needs, pins, request.portable) if needs.tools else ()
        return Lock(pins, timestamp(request.cutoff or datetime.now(UTC)), overlay)

    def _release(self, cell: Cell, name: str, version: str) -> Release:
        self._check_name(cell, name)
        if release := self._index.release(name, version):
            return release
        raise InputError(f"{_where(cell, name)}: {name} has no release {version}. {self._index.overview(name)}")

    def _check_name(self, cell: Cell, name: str) -> None:
        self._index.named_releases(name, _where(cell, name), {*cell.pins, *cell.target.package_names()})

    def _move_cutoff(
        self, cell: Cell, request: ResolveRequest, refusal: Resolution, at_any_time: Resolution
    ) -> tuple[ResolveRequest, Resolution]:
        """Find a later cutoff at which the pins resolve. A date that the user gave is never moved."""
        if cell.as_of or request.cutoff is None:
            raise CouldNotTell(f"these pins can be installed today, but not as of that date: {refusal.explanation}")
        for later in (request.cutoff + step for step in _ERA_EXTENSIONS):
            if later < datetime.now(UTC) and (answer := self._ask(replace(request, cutoff=later), cell)).lines:
                return replace(request, cutoff=later), answer
        return replace(request, cutoff=None), at_any_time

    def _refusal(self, cell: Cell, needs: LockInputs, answer: Resolution) -> NotRun:
        for wanted in needs.indexed:
            if wanted.name in answer.unseen and wanted.specifier and wanted.name not in needs.exact:
                self._index.matching(wanted.name, requirements.Range(wanted.specifier), _where(cell, wanted.name))
        return NotRun("unsupported" if answer.lacks_wheel else "conflict", answer.explanation)

    def _ask(self, request: ResolveRequest, cell: Cell) -> Resolution:
        """Resolve, and rule out a faulty index. uv treats a 403, a 404 or a login page as a package with no releases.
        So if it found none of some package, pinproof fetches that page itself, and uv must then repeat its answer."""
        named = names_of(cell.requirements)
        previous: Resolution | None = None
        for _ in range(4):
            answer = self._uv.resolve(request, refresh=previous.unseen if previous else ())
            if not answer.unseen or (previous and (answer.lines, answer.unseen) == (previous.lines, previous.unseen)):
                return answer
            for name in sorted(answer.unseen):
                if name in named:
                    self._check_name(cell, name)
                self._index.fetch(name)
            previous = answer
        raise CouldNotTell(f"the index keeps changing its answer about {', '.join(sorted(answer.unseen))}")

    def _overlay(self, cell: Cell, needs: LockInputs, pins: tuple[Pin, ...], portable: str | None) -> tuple[Pin, ...]:
        """Resolve the newest pytest and hypothesis that change no pin of the lock. Only the pins that they depend on
        are passed as constraints, so that most cells make the same request and share its answer."""
        local = [Pin(package.name, package.version) for package in needs.local]
        shared: list[Pin] = []
        while True:
            request = ResolveRequest(
                [f"{name}>={_OLDEST_TOOLS[name]}" for name in needs.tools],
                needs.python.path,
                [str(pin) for pin in shared],
                portable=portable,
            )
            solve = partial(
                self._solve_or_fail, request, cell, needs.python, f"no {' and '.join(needs.tools)} fit this lock"
            )
            found = self._overlays.get(digest(request), solve)
            names = {pin.name for pin in found}
            more = [pin for pin in pins if pin.name in names and pin not in shared]
            if not more:
                here = lockfile.versions([*pins, *local], needs.python.markers)
                return tuple(pin for pin in found if pin.name not in here)
            shared += more

    def _solve_or_fail(self, request: ResolveRequest, cell: Cell, python: Interpreter, failure: str) -> tuple[Pin, ...]:
        answer = self._ask(request, cell)
        if answer.lines is None:
            raise CouldNotTell(f"{failure}: {answer.explanation}")
        return _pins(answer, python, bool(request.portable))


def missing_wheel(releases: list[Release], python: Interpreter) -> str | None:
    for release in releases:
        if release.file_for(python.tags) is None:
            return f"{release.name} {release.version} has no wheel for Python {python.version} on {PLATFORM}"
    return None


def _where(cell: Cell, name: str) -> str:
    typed = any(re.match(rf"{re.escape(name)}(?![\w.-])", option, re.IGNORECASE) for option in cell.options)
    return "The command line" if typed else f"{cell.target.manifest.source}: {name}"


def _cutoff(cell: Cell, releases: list[Release]) -> datetime | None:
    if cell.as_of:
        return None if cell.as_of == "today" else cell.as_of
    for release in releases:
        if release.uploaded is None:
            raise CouldNotTell(
                f"the index gives no upload time for {release.name} {release.version}, so the cell has no era. "
                "--as-of today needs none."
            )
    newest = max((release.uploaded for release in releases if release.uploaded), default=None)
    return (newest + ERA).replace(microsecond=0) if newest else None


def _pins(answer: Resolution, python: Interpreter, portable: bool) -> tuple[Pin, ...]:
    lines = [line for line in answer.lines or () if line.strip() and " @ file:" not in line]
    if any(" @ " in line for line in lines):
        raise CouldNotTell("a dependency is required by URL, and a lock holds only releases from the index")
    pins = [lockfile.parse_pin(line, "uv's answer") for line in lines]
    return tuple(lockfile.without_redundant_marker(pin, python.markers) if portable else pin for pin in pins)
