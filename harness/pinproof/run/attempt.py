"""Runs one job once, in an environment that is known to have stayed as it was installed."""

import contextlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from pinproof.base.dependencies import names_of
from pinproof.base.errors import CouldNotTell
from pinproof.install import consistency
from pinproof.install.environments import STRAYS, Environments
from pinproof.install.record import Package
from pinproof.install.store import PackageStore
from pinproof.model.settings import Settings
from pinproof.plan.targets import Suite, Target
from pinproof.run import artifacts, files_read
from pinproof.run.archives import Archives
from pinproof.run.events import confirm_versions, is_storable, parse_events, pytest_checks, script_checks
from pinproof.run.files_read import FileUse
from pinproof.run.forks import Forks, Parent, Recipe
from pinproof.run.job import Job
from pinproof.run.result_cache import Observation
from pinproof.run.workspace import Workspace, Workspaces
from pinproof.system.cache import Cache
from pinproof.system.processes import Processes
from pinproof.system.uv import Uv


class Conflict(Exception):
    """The lock's own packages forbid one another."""


class Unjudged(CouldNotTell):
    """The cell's process ran and proved nothing. Its log may say why."""

    def __init__(self, reason: str, log: str) -> None:
        super().__init__(reason)
        self.log = log


@dataclass(frozen=True)
class CellRun:
    observation: Observation
    # The local files and folders that the cell read.
    read: set[FileUse]
    storable: bool


class Executor:
    def __init__(
        self,
        settings: Settings,
        cache: Cache,
        scratch: Path,
        processes: Processes,
        uv: Uv,
        store: PackageStore,
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._scratch = scratch
        self._processes = processes
        self._store = store
        self.archives = Archives(cache.written)
        self._environments = Environments(cache, scratch, uv, store)
        self._workspaces = Workspaces(cache, scratch, self._environments)
        self.forks = Forks(processes, self._workspaces, self._environments, store, keep=settings.jobs + 1)

    def close(self) -> None:
        self.forks.trim(0)
        self._workspaces.close()

    def timeout(self, job: Job) -> float:
        return self._settings.timeout or job.cell.target.manifest.timeout

    def attempt(self, job: Job, number: int, isolated: bool) -> CellRun:
        """Run a job once. If installed files change meanwhile, nobody can say which cell changed them, so each
        cell that used them runs again with copies of its own."""
        copied: set[str] = set()
        for _ in range(4):
            with self._store.lease(job.wanted) as packages, contextlib.ExitStack() as stack:
                conflict = consistency.first_conflict([*map(str, job.needs.indexed)], packages, job.python.markers)
                if conflict and not job.forced:
                    raise Conflict(conflict)
                workspace = stack.enter_context(self._workspaces.fresh())
                parent = None
                # An isolated cell is linked too, since linking finds two packages that own the same file.
                linked = workspace.folder / "unused" if isolated else workspace.environment
                self._environments.link(linked, job.python, packages)
                if isolated:
                    self._environments.install(workspace.environment, job.python, job.wanted, copied)
                elif number == 0:  # Forks share a hash seed and an address layout, which repeats should vary.
                    parent = self._parent(job, packages, stack)
                try:
                    outcome: CellRun | CouldNotTell = self._run(job, packages, workspace, parent, number)
                except CouldNotTell as problem:
                    outcome = problem
                damaged = self._store.discard_damaged(packages) - copied
                if not damaged and (parent is None or parent.is_intact()):
                    if isinstance(outcome, CouldNotTell):
                        raise outcome
                    return outcome
            copied |= damaged
            isolated = True
        raise CouldNotTell(f"installed files keep changing while the cell runs: {', '.join(sorted(copied))}")

    def _parent(self, job: Job, packages: Sequence[Package], stack: contextlib.ExitStack) -> Parent | None:
        target = job.cell.target
        if not target.manifest.preload or job.device == "cuda":  # CUDA does not survive a fork.
            return None
        if "PYTHONPATH" in job.variables:  # A parent would import from files that may change.
            return None
        recipe = Recipe(job.python, (*target.tools, *target.manifest.preload), job.variables)
        parent = stack.enter_context(self.forks.parent(recipe, job.wanted, packages, job.lane, self.timeout(job)))
        return None if parent is None or _shadows(target, parent.imported.modules) else parent

    def _run(
        self, job: Job, packages: Sequence[Package], workspace: Workspace, parent: Parent | None, number: int
    ) -> CellRun:
        target, folder = job.cell.target, workspace.folder
        description = {
            "kind": target.kind,
            "path": str(target.path),
            "events": str(folder / "events"),
            "pytest": self._pytest_arguments(target, folder) if isinstance(target, Suite) else [],
            "known_failures": [pattern for issue in job.issues for pattern in issue.checks],
            **artifacts.prepare(folder, job.reading, self.archives),
        }
        (folder / "job.json").write_text(json.dumps(description))
        (folder / "events").touch()
        # Every run's folder is left out, since shared bytecode can name the run that compiled it.
        unwatched = (workspace.tmp, self._cache.runs, self._cache.packages)
        (folder / "unwatched").write_bytes(b"\0".join(map(bytes, unwatched)))
        variables = job.variables | {
            "PINPROOF_JOB": str(folder / "job.json"),
            "PINPROOF_TARGET_DIR": f"{target.folder}/",
            "PINPROOF_DEVICE": job.device,
            "PINPROOF_PROFILE": self._settings.profile,
        }
        variables |= {} if self._settings.seed is None else {"PINPROOF_SEED": str(self._settings.seed)}
        variables |= {"PYTHONHASHSEED": str(number)} if number else {}
        site = workspace.environment / job.python.site_packages
        distributions = sorted(site.glob("*.dist-info"))

        command = workspace.command(["run", str(folder / "job.json")], variables, self.timeout(job))
        ended = self._processes.run(command, parent.control if parent else None)

        log = workspace.log.read_text(errors="replace")
        events = parse_events((folder / "events").read_bytes())
        given = (*job.variables.values(), *self._settings.pytest_args)
        read = files_read.observed(folder / "inputs", target.root, given)
        try:
            confirm_versions(events, job.cell.python, {**job.packages, **job.overlay})
            _confirm_origins(job, packages, files_read.imported(folder / "inputs"))
            if sorted(site.glob("*.dist-info")) != distributions:
                raise CouldNotTell("the target installed or removed a package, so it did not run on its lock")
            checks = (pytest_checks if isinstance(target, Suite) else script_checks)(events, ended, log)
            checks += artifacts.unread(job.reading, checks)
            passed = all(check.expected for check in checks)
            if passed and (missed := files_read.missed_folder(folder / "inputs", folder / "work", target)):
                raise CouldNotTell(
                    f"it looked for {missed} by a relative path and found nothing, so its checks may have had no "
                    "cases. A cell starts in an empty folder: find data from `__file__`."
                )
            noted = artifacts.collect(folder, checks, self.archives)
        except CouldNotTell as problem:
            raise Unjudged(self._scrub(str(problem), job), log) from None
        checks = [
            replace(
                c,
                detail=c.detail and self._scrub(c.detail, job),
                reason=c.reason and self._scrub(c.reason, job),
            )
            for c in checks
        ]
        # A cell reads its target at least, so an empty record means that nothing was watching.
        storable = is_storable(events, ended, checks) and (folder / "inputs").exists()
        return CellRun(Observation(checks, ended.seconds, log, noted), read, storable)

    def _pytest_arguments(self, target: Target, folder: Path) -> list[str]:
        settings = files_read.pytest_settings(target)
        if settings is None:  # Without a file of its own, pytest would look in the folders above.
            settings = folder / "pytest.ini"
            settings.write_text("[pytest]\n")
        return [
            *("-p", "pinproof_cell._plugin", "-c", str(settings)),
            *(f"--rootdir={target.root}", f"--confcutdir={target.root}"),
            *("-o", f"cache_dir={folder / 'tmp/pytest-cache'}"),
            # Captured output goes to a file without bounds, and is lost in a crash.
            *("--capture=no", "--color=no", "--tb=short", "--verbose"),
            *("--maxfail=0", "--continue-on-collection-errors"),
            # pytest warns of each preloaded plugin, and the user's settings may make warnings errors.
            *("-W", "ignore::pytest.PytestAssertRewriteWarning"),
            *([] if self._settings.seed is None else [f"--hypothesis-seed={self._settings.seed}"]),
            *self._settings.pytest_args,
            str(target.path),
        ]

    def _scrub(self, text: str, job: Job) -> str:
        """Remove this machine's paths, since results get committed and shared. pytest writes some as ../../x."""
        places = {job.cell.target.folder: "./", self._scratch: "<run>/", self._cache.packages: "<run>/"}
        places[self._cache.runs] = "<run>/"  # What pytest compiled in an earlier run still names that run's folder.
        places |= {job.python.stdlib: "<stdlib>/", job.cell.target.root: "<project>/", Path.home(): "~/"}
        for path, name in sorted(places.items(), key=lambda place: -len(place[0].parts)):
            if len(path.parts) > 1:
                tails = "|".join(re.escape("/".join(path.parts[n:])) for n in range(1, len(path.parts)))
                text = re.sub(rf"(?:{re.escape(str(path))}|(?:\.\./)+(?:{tails}))(?:/|(?![\w.-]))", name, text)
        return re.sub(r"(?:<run>|\.\.)/\S*?/site-packages/", "", text)


def _confirm_origins(job: Job, packages: Sequence[Package], local: Mapping[str, Path]) -> None:
    """In a library's own checkout its source comes first on the path, and every release would seem to pass."""
    asked = names_of(job.needs.indexed) - {own.name for own in job.needs.local}
    for package in (package for package in packages if package.name in asked):
        modules = {top.partition(".")[0] for top in package.tops} - STRAYS
        namesakes = {module for module in modules if canonicalize_name(module) == package.name}
        if hidden := sorted((namesakes or modules) & local.keys()):
            raise CouldNotTell(
                f"{local[hidden[0]]} was imported in place of {package.name} {package.version}, so that release did "
                "not run. Keep it off the import path (a src/ folder, or pytest's --import-mode=append), "
                "or test it as your own package with `--with .`."
            )


def _shadows(target: Target, imported: Collection[str]) -> bool:
    """Whether a new process would import a module of the target's own in place of one that the parent has."""
    files = [path for folder in {target.folder, target.root} for path in files_read.modules_in(folder)]
    return any(name in imported for name in files if not name.startswith("__"))
