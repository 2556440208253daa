"""Runs one job once, in an environment that is known to have stayed as it was installed."""

import contextlib
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pinproof.base.errors import CouldNotTell
from pinproof.base.terminal import saying_once
from pinproof.install import consistency
from pinproof.install.environments import Environments
from pinproof.install.record import Package
from pinproof.install.store import PackageStore
from pinproof.model.events import Ended, confirm_versions, is_storable, parse_events
from pinproof.model.results import Check
from pinproof.model.settings import Settings
from pinproof.run import artifacts, device_use, file_use
from pinproof.run.file_use import FileUse
from pinproof.run.forks import Recipe
from pinproof.run.invocation import Invocation
from pinproof.run.job import Job
from pinproof.run.origins import Origins
from pinproof.run.pool import Pool, Seat
from pinproof.run.result_cache import Observation
from pinproof.run.scrub import Scrubber
from pinproof.system.archives import Archives
from pinproof.system.cache import Cache
from pinproof.system.processes import OverlayMounts, Processes
from pinproof.system.uv import Uv
from pinproof.system.views.private import PrivateView, Views, replaces_files

_MOST_TRIES = 6


@dataclass(frozen=True)
class Manner:
    """Which shortcuts a run does without."""

    # uv makes a new environment for it, with no bytecode from other cells, and it is no fork.
    isolated: bool = False
    # No other cell runs meanwhile, it is no fork, and it works in a copy of the project.
    alone: bool = False


class Conflict(Exception):
    """The lock's own packages forbid one another."""


class Unjudged(CouldNotTell):
    """The cell's process ran and proved nothing. Its log may say why."""

    def __init__(self, reason: str, log: str) -> None:
        super().__init__(reason)
        self.log = log


class _Unforkable(Exception):
    """The fork could not do what a new process would have done, so even its pass says nothing."""


@dataclass(frozen=True)
class CellRun:
    observation: Observation
    used: FileUse
    storable: bool


@dataclass(frozen=True)
class _Try:
    job: Job
    packages: Sequence[Package]
    view: PrivateView
    variables: Mapping[str, str]
    may_fork: bool


class Executor:
    def __init__(
        self, settings: Settings, cache: Cache, scratch: Path, views: Views, uv: Uv, store: PackageStore
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._scratch = scratch
        self._processes: Processes = uv.processes
        self._store = store
        self._environments = Environments(uv, store)
        self._views = views
        self._say = saying_once()
        # The projects of which a cell has written over a file of the user's, in its overlay.
        self._overwriting: set[Path] = set()
        self.archives = Archives(cache.written)
        self.pool = Pool(scratch, self._environments, uv.processes, keep=settings.jobs + 1)

    def timeout(self, job: Job) -> float:
        return self._smoke(job) or self._settings.timeout or job.cell.target.manifest.timeout

    def attempt(self, job: Job, number: int, manner: Manner) -> CellRun:
        """Run a job once. `number` says which of its repeats this is."""
        copied: set[str] = set()
        view, variables = self._view(job, manner), job.variables | self._hash_seed(job, number)
        for _ in range(_MOST_TRIES):
            with self._store.lease(job.wanted) as packages:
                asked = [str(each) for each in job.needs.indexed if each.name not in job.lock.dropped]
                overrides = job.needs.overriding.applied
                conflict = consistency.first_conflict(asked, packages, job.python.markers, overrides)
                if conflict and not job.forced:
                    raise Conflict(conflict)
                if manner.alone and manner.isolated and self._discard_if_cache_damaged(job, packages):
                    continue
                # Forks share a hash seed and an address layout, which repeats should vary.
                this = _Try(job, packages, view, variables, may_fork=not (number or manner.alone))
                try:
                    outcome, written_to = self._in_workspace(this, copied if manner.isolated or copied else None)
                except _Unforkable:
                    continue
                # Nobody can say which cell wrote to shared files, so each that used them gets copies of its own.
                copied |= written_to
                if not written_to:
                    if isinstance(outcome, CouldNotTell):
                        raise outcome
                    return outcome
        raise CouldNotTell(f"installed files keep changing while the cell runs: {', '.join(sorted(copied))}")

    def _view(self, job: Job, manner: Manner) -> PrivateView:
        target = job.cell.target
        if not target.has_view:
            return PrivateView()
        home = job.variables.get("HOME") if target.in_users_shell else None
        view = (self._views.as_copy if manner.alone else self._views.for_cell)(target.root, home)
        for warning in view.warnings:
            self._say(f"pinproof: {warning}")
        # OverlayMounts put an ordinary user into a namespace in which root's files have another owner, and ssh refuses
        # those. They stay only if they are needed.
        is_needless = view.is_whole and os.geteuid() and target.root not in self._overwriting
        return replace(view, overlays=OverlayMounts()) if is_needless else view

    def _hash_seed(self, job: Job, number: int) -> dict[str, str]:
        """All cells of a command share a seed, so that it is never taken for a difference between their versions."""
        if re.fullmatch("[0-9]+", job.variables.get("PYTHONHASHSEED", "")):
            return {}
        drawn = self._settings.hash_seed if job.cell.target.in_users_shell else 0
        return {"PYTHONHASHSEED": str((drawn + number) % 2**32)}

    def _discard_if_cache_damaged(self, job: Job, packages: Sequence[Package]) -> bool:
        """Even a new environment is made from the cache. Return whether any package must be installed again."""
        self._environments.discard_damaged_bytecode(packages, job.python)
        return bool(self._store.discard_damaged(packages, thoroughly=True))

    def _in_workspace(self, this: _Try, copied: Collection[str] | None) -> tuple[CellRun | CouldNotTell, set[str]]:
        """Return the outcome, and the packages whose shared files changed. With `copied`, the cell is isolated."""
        job, packages = this.job, this.packages
        recipe = Recipe.of(job, this.view, this.variables) if this.may_fork else None
        borrowed = self.pool.borrow(job, packages, recipe, self.timeout(job))
        with borrowed if copied is None else self.pool.fresh(job.python) as seat:
            workspace = seat.workspace
            if copied is not None:
                self._environments.install(workspace.prefix, job.python, job.wanted, copied)
            with workspace.process_folder() as folder:
                try:
                    outcome: CellRun | CouldNotTell = self._run(this, seat, folder)
                except CouldNotTell as problem:
                    outcome = problem
                # A workspace that a cell has made unreadable is not used again.
                with contextlib.suppress(OSError):
                    workspace.empty_folders(folder)
                    seat.is_reusable = copied is None and workspace.environment.settle()
            return outcome, set() if seat.is_reusable else self._store.discard_damaged(packages) - {*(copied or ())}

    def _run(self, this: _Try, seat: Seat, folder: Path) -> CellRun:
        job, view, workspace, origins = this.job, this.view, seat.workspace, Origins(this.job, this.packages)
        invocation = Invocation(job, self._settings, workspace, folder, workspace.enter(view))
        given = artifacts.prepare(folder, job.reading, self.archives)
        invocation.write(given, sorted(origins.tool_modules()), [self._scratch, workspace.tmp])
        site = workspace.prefix / job.python.site_packages
        distributions = sorted(site.glob("*.dist-info"))

        command = workspace.command([], this.variables, view, invocation.start, folder, self.timeout(job))
        ended = self._processes.run(command, seat.parent.control if seat.parent else None)

        if os.geteuid() and replaces_files(command):
            self._overwriting.add(job.cell.target.root)
        if seat.parent:
            kinds = {event.event for event in parse_events((folder / "events").read_bytes())}
            if "unforkable" in kinds or "started" not in kinds:
                self.pool.refuse(seat)
                raise _Unforkable
        # `diff` needs the carriage returns, by which it tells a progress bar's redrawing from a new line.
        with command.log.open(errors="replace", newline="" if job.watch else None) as file:
            log = file.read()
        log = log.replace(invocation.view_prefix, "") if invocation.view_prefix else log
        scrubber = Scrubber(job, self._cache, self._scratch)
        log = scrubber.secrets.mask(log)
        try:
            if sorted(site.glob("*.dist-info")) != distributions:
                raise CouldNotTell("the target installed or removed a package, so it did not run on its lock")
            return self._read(this, invocation, origins, ended, log, scrubber)
        except CouldNotTell as problem:
            raise Unjudged(scrubber.text(str(problem)), log) from None

    def _read(
        self, this: _Try, invocation: Invocation, origins: Origins, ended: Ended, log: str, scrubber: Scrubber
    ) -> CellRun:
        """Work out what a process that has ended showed."""
        job, target, folder = this.job, this.job.cell.target, invocation.folder
        events = parse_events((folder / "events").read_bytes().replace(invocation.view_prefix.encode(), b""))
        events = list(map(scrubber.event, events))
        used = file_use.read(folder / "file-use", invocation.view_prefix)
        confirm_versions(events, job.cell.python, {**job.packages, **job.test_tools})
        origins.refuse_hidden_releases(used)
        checks = target.checks(events, ended, log, self._smoke(job))
        of_wheels = list(origins.compare_with_wheels(used, checks))
        checks += [*artifacts.unread(job.reading, checks), *(each for each in of_wheels if isinstance(each, Check))]
        remarks = [*map(scrubber.text, this.view.warnings), *self._environments.overlaps(origins.packages, job.python)]
        remarks += [each for each in of_wheels if isinstance(each, str)]
        remarks += device_use.remarks(folder / "notes", checks) if job.device == "simulated" else []
        remarks += [event.reason for event in events if event.event == "note" and event.reason]
        remarks += [
            f"Smoke test: {c.reason}." for c in checks if c.name == target.kind and c.outcome == "pass" and c.reason
        ]
        observation = Observation(
            checks=[scrubber.check(check) for check in checks],
            seconds=ended.seconds,
            log=log,
            notes=artifacts.collect(folder, checks, self.archives, log),
            remarks=remarks,
            borrowed=origins.borrowed(pair for event in events for pair in event.imports),
            hash_seed=int(this.variables["PYTHONHASHSEED"]),
        )
        return CellRun(observation, used, is_storable(events, ended, checks))

    def _smoke(self, job: Job) -> float | None:
        return None if job.cell.target.is_suite else self._settings.smoke
