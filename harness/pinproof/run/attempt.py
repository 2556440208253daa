"""Runs one job once, in an environment that is known to have stayed as it was installed."""

import contextlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pinproof.base.errors import CouldNotTell
from pinproof.install import consistency
from pinproof.install.environments import Environments
from pinproof.install.record import Package
from pinproof.install.store import PackageStore
from pinproof.model.results import FAILURES, Check
from pinproof.model.settings import Settings
from pinproof.plan.targets import Suite
from pinproof.run import artifacts, device_use, files_read, libraries
from pinproof.run.events import confirm_versions, is_storable, parse_events, pytest_checks, script_checks
from pinproof.run.files_read import FileUse
from pinproof.run.forks import Recipe
from pinproof.run.invocation import Invocation
from pinproof.run.job import Job
from pinproof.run.listing import Listing
from pinproof.run.origins import Origins
from pinproof.run.pool import Pool, Seat
from pinproof.run.project_bytecode import ProjectBytecode
from pinproof.run.result_cache import Observation
from pinproof.run.scrub import Scrubber
from pinproof.run.snapshot import Snapshot
from pinproof.run.view import View, Views
from pinproof.run.workspace import program_folders
from pinproof.system.archives import Archives
from pinproof.system.cache import Cache
from pinproof.system.processes import Ended, Processes
from pinproof.system.uv import Uv

_MOST_TRIES = 6


class Conflict(Exception):
    """The lock's own packages forbid one another."""


class Unjudged(CouldNotTell):
    """The cell's process ran and proved nothing. Its log may say why."""

    def __init__(self, reason: str, log: str) -> None:
        super().__init__(reason)
        self.log = log


class _RunAgain(Exception):
    """The cell's fork, overlay or bytecode made it differ from a plain run. The next try goes without that."""


@dataclass(frozen=True)
class CellRun:
    observation: Observation
    # The local files and folders that the cell used.
    read: set[FileUse]
    storable: bool


@dataclass(frozen=True)
class _Try:
    job: Job
    packages: Sequence[Package]
    view: View
    # Which of the job's repeats this is.
    number: int
    # The project's files, if the cell is to get the bytecode that earlier cells compiled from them.
    listing: Listing | None


class Executor:
    def __init__(
        self, settings: Settings, cache: Cache, scratch: Path, processes: Processes, uv: Uv, store: PackageStore
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._scratch = scratch
        self._processes = processes
        self._store = store
        self._environments = Environments(uv, store)
        self._views = Views(cache)
        self._bytecode = ProjectBytecode(cache, processes, use_stored=not settings.no_cache)
        self.archives = Archives(cache.written)
        self.pool = Pool(scratch, self._environments, processes, keep=settings.jobs + 1)

    def close(self) -> None:
        self._bytecode.save()
        self.pool.close()

    def timeout(self, job: Job) -> float:
        return self._smoke(job) or self._settings.timeout or job.cell.target.manifest.timeout

    def attempt(self, job: Job, number: int, isolated: bool, snapshot: Snapshot) -> CellRun:
        """Run a job once, and again for as long as pinproof's own arrangements may have decided its outcome."""
        copied: set[str] = set()
        for _ in range(_MOST_TRIES):
            with self._store.lease(job.wanted) as packages:
                asked = [str(each) for each in job.needs.indexed if each.name not in job.lock.dropped]
                overrides = job.needs.overriding.applied
                conflict = consistency.first_conflict(asked, packages, job.python.markers, overrides)
                if conflict and not job.forced:
                    raise Conflict(conflict)
                # `diff` compares times and warnings, so both of its sides must compile the project.
                listing = None if isolated or job.watch or not job.cell.target.has_view else snapshot.listing
                this = _Try(job, packages, self._views.of(job.cell.target, snapshot), number, listing)
                try:
                    outcome, damaged = self._in_workspace(this, copied if isolated else None)
                except _RunAgain:
                    continue
                if damaged:
                    # Nobody can say which cell wrote to shared files, so each that used them gets copies of its own.
                    copied, isolated = copied | damaged, True
                elif not self._was_let_down(job, packages, outcome):
                    if isinstance(outcome, CouldNotTell):
                        raise outcome
                    return outcome
        raise CouldNotTell(f"installed files keep changing while the cell runs: {', '.join(sorted(copied))}")

    def _was_let_down(self, job: Job, packages: Sequence[Package], outcome: CellRun | CouldNotTell) -> bool:
        """Before a release is blamed, make sure that its files in the cache are whole. Damaged ones are removed."""
        checks = [] if isinstance(outcome, CouldNotTell) else outcome.observation.checks
        failed = (check for check in checks if check.outcome in FAILURES and not check.expected)
        # Reading every byte of torch takes seconds, and damage would not fail just as a known issue says.
        if checks and all(any(re.search(issue.signature, c.signature or "") for issue in job.issues) for c in failed):
            return False
        damaged = self._store.discard_damaged(packages, thoroughly=True)
        return bool(damaged) or self._environments.discard_damaged_bytecode(packages, job.python)

    def _in_workspace(self, this: _Try, copied: Collection[str] | None) -> tuple[CellRun | CouldNotTell, set[str]]:
        """Return the outcome, and the packages whose shared files changed. With `copied`, the cell is isolated."""
        job, packages = this.job, this.packages
        # Forks share a hash seed and an address layout, which repeats should vary.
        recipe = None if this.number else Recipe.of(job, this.view)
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
            return outcome, set() if seat.is_reusable else self._store.discard_damaged(packages).difference(
                copied or ()
            )

    def _run(self, this: _Try, seat: Seat, folder: Path) -> CellRun:
        job, view, workspace, origins = this.job, this.view, seat.workspace, Origins(this.job, this.packages)
        invocation = Invocation(job, self._settings, workspace, folder, workspace.enter(view))
        given = artifacts.prepare(folder, job.reading, self.archives)
        invocation.write(given, sorted(origins.tool_modules()), [self._scratch, workspace.tmp])
        variables = job.variables | ({"PYTHONHASHSEED": str(this.number)} if this.number else {})
        site = workspace.prefix / job.python.site_packages
        distributions = sorted(site.glob("*.dist-info"))

        command = workspace.command([], variables, view, invocation.start, folder, self.timeout(job))
        changes = command.layers[0][1] / "upper" if view.overlaid else Path(invocation.in_view(job.cell.target.root))
        loan = this.listing and self._bytecode.lend(job, this.packages, this.listing, changes, invocation.view_prefix)
        ended = self._processes.run(command, seat.parent.control if seat.parent else None)

        if seat.parent and any(e.event == "unforkable" for e in parse_events((folder / "events").read_bytes())):
            self.pool.refuse(seat)
            raise _RunAgain
        # `diff` needs the carriage returns, by which it tells a progress bar's redrawing from a new line.
        with command.log.open(errors="replace", newline="" if job.watch else None) as file:
            log = file.read()
        log = log.replace(invocation.view_prefix, "") if invocation.view_prefix else log
        scrubber = Scrubber(job, self._cache, self._scratch)
        log = scrubber.secrets.mask(log)
        try:
            if sorted(site.glob("*.dist-info")) != distributions:
                raise CouldNotTell("the target installed or removed a package, so it did not run on its lock")
            ran = self._read(invocation, origins, ended, log, scrubber)
        except CouldNotTell as problem:
            if view.overlaid and ended.code == 127 and log.startswith("cannot start"):
                self.pool.refuse(seat) if seat.parent else self._views.refuse_overlay(job.cell.target)
                raise _RunAgain from None
            raise Unjudged(scrubber.text(str(problem)), log) from None
        # An overlay is a file system of its own, so renaming or linking across its edge fails.
        # If that happens in a subprocess, only the log tells.
        unpassed = [f"{c.detail}{c.reason}" for c in ran.observation.checks if c.outcome != "pass"]
        if view.overlaid and unpassed and any("cross-device link" in text for text in (log, *unpassed)):
            self._views.refuse_overlay(job.cell.target)
            raise _RunAgain
        may_have_noticed = loan and loan.take_back(ran.read)
        if may_have_noticed and any(check.outcome in FAILURES for check in ran.observation.checks):
            raise _RunAgain
        return ran

    def _read(self, invocation: Invocation, origins: Origins, ended: Ended, log: str, scrubber: Scrubber) -> CellRun:
        """Work out what a process that has ended showed."""
        job, target, folder = invocation.job, invocation.job.cell.target, invocation.folder
        events = parse_events((folder / "events").read_bytes().replace(invocation.view_prefix.encode(), b""))
        events = list(map(scrubber.event, events))
        named = files_read.named_paths((*job.variables.values(), *target.arguments), invocation.start)
        ours = (self._scratch, self._cache.packages, invocation.workspace.tmp)
        used = files_read.observed(folder / "inputs", invocation.view_prefix, named, ours)
        confirm_versions(events, job.cell.python, {**job.packages, **job.overlay})
        origins.refuse_hidden_releases(used)
        if isinstance(target, Suite):
            checks = pytest_checks(events, ended, log)
        else:
            checks = script_checks(target.kind, events, ended, log, self._smoke(job))
        of_wheels = list(origins.compare_with_wheels(used, checks))
        checks += [*artifacts.unread(job.reading, checks), *(each for each in of_wheels if isinstance(each, Check))]
        remarks = [*self._environments.overlaps(origins.packages, job.python)]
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
        )
        if any(check.outcome != "pass" for check in checks):
            # A missing program or library is a common reason to skip or to fail, and not every lookup is seen.
            used |= {FileUse("names", folder) for folder in program_folders()}
            used.add(FileUse("libraries", str(libraries.LIST)))
        # A cell reads its target at least, so an empty record means that nothing was watching.
        return CellRun(observation, used, is_storable(events, ended, checks) and (folder / "inputs").exists())

    def _smoke(self, job: Job) -> float | None:
        return None if isinstance(job.cell.target, Suite) else self._settings.smoke
