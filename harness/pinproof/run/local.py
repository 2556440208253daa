"""Runs jobs on this machine, and keeps their results."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pinproof.base.errors import CouldNotTell, Stopped
from pinproof.base.files import digest, file_digest
from pinproof.base.memo import Memo
from pinproof.base.own_code import code_digest
from pinproof.base.terminal import saying_once
from pinproof.install.store import PackageStore, Unavailable
from pinproof.model.not_run import NotRun
from pinproof.model.recorded import fold_values
from pinproof.model.results import Device
from pinproof.model.settings import Settings
from pinproof.plan.manifest import Inputs
from pinproof.plan.targets import Target
from pinproof.run import artifacts
from pinproof.run.attempt import CellRun, Conflict, Executor, Manner, Unjudged
from pinproof.run.confirmation import Confirmation, Ran
from pinproof.run.file_use import FileUse
from pinproof.run.job import SYSTEM_PATH, Job
from pinproof.run.leases import Leases
from pinproof.run.progress import Progress
from pinproof.run.repeats import fold_repeats
from pinproof.run.result_cache import Key, Observation, ResultStore
from pinproof.run.schedule import Schedule
from pinproof.system import shell
from pinproof.system.cache import Cache
from pinproof.system.index import Index
from pinproof.system.machine import Machine
from pinproof.system.processes import Processes
from pinproof.system.views.snapshot import Snapshot


@dataclass(frozen=True)
class Observed:
    observation: Observation
    # The device that it ran on. On a cluster, only the worker knows which that is.
    device: Device
    cached: bool = False


Report = Callable[[Job, Observed | NotRun], None]


@contextlib.contextmanager
def threads(count: int, processes: Processes) -> Iterator[ThreadPoolExecutor]:
    """Give a thread pool. If an exception leaves the block, running processes are ended and waiting work is dropped."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    except BaseException:
        processes.stop()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


class Runner:
    def __init__(
        self,
        settings: Settings,
        cache: Cache,
        index: Index,
        machine: Machine,
        processes: Processes,
        store: PackageStore,
        executor: Executor,
        unfinished: ResultStore,
    ) -> None:
        self._settings = settings
        self._index = index
        self._machine = machine
        self._processes = processes
        self._store = store
        self._executor = executor
        self._leases = Leases(store, executor.pool.empty)
        self._confirmation = Confirmation()
        self._lasting, self._unfinished = ResultStore(cache.results), unfinished
        self._snapshots: Memo[Inputs, Snapshot] = Memo()
        self._say = saying_once()

    def results(self, job: Job) -> ResultStore:
        return self._lasting if job.cell.target.declares_inputs else self._unfinished

    def snapshot(self, target: Target) -> Snapshot:
        """Each is taken once, and again only after it was found to be out of date."""
        return self._snapshots.get(target.inputs, lambda: Snapshot(target.inputs.paths, target.inputs.excluded))

    def stored(self, job: Job, key: Key) -> Observation | None:
        found = None if self._settings.no_cache or job.repeat else self.results(job).get(key)
        if found is None or (
            found.seconds > self._executor.timeout(job) * self._settings.repeat and not self._settings.smoke
        ):
            return None
        return found if all(self._executor.archives.use(role.folder) for role in found.notes.writers) else None

    def device(self, job: Job) -> Device:
        return job.device

    def execute(self, jobs: Sequence[Job], isolated: bool, shown: Progress, report: Report) -> None:
        schedule = Schedule(jobs, self._store, self._leases, on_new_build=lambda: self._executor.pool.trim(0))

        def work() -> None:
            job = None
            with contextlib.suppress(Stopped):
                while job := schedule.take(job):
                    key = self.key(job, isolated)
                    ran = self.attempt(job, isolated, shown)
                    if isinstance(ran, CellRun):
                        self.keep(job, key, ran)
                    report(job, ran if isinstance(ran, NotRun) else Observed(ran.observation, job.device))
                    schedule.finish(job)

        fetcher = threading.Thread(target=schedule.fetch_ahead, daemon=True)
        with threads(self._settings.jobs, self._processes) as pool, contextlib.closing(schedule):
            workers = [pool.submit(work) for _ in range(min(self._settings.jobs, len(jobs)))]
            fetcher.start()
            for worker in as_completed(workers):
                worker.result()
        fetcher.join()

    def attempt(self, job: Job, isolated: bool, shown: Progress) -> Ran:
        try:
            return self._confirmation.settled(job, Manner(isolated), functools.partial(self._run, shown=shown))
        except Unavailable as lack:
            return NotRun("unsupported", str(lack))
        except Conflict as conflict:
            return NotRun("conflict", str(conflict))
        except (CouldNotTell, OSError) as problem:
            return NotRun("error", self._index.redact(str(problem)))

    def _run(self, job: Job, manner: Manner, shown: Progress) -> Ran:
        """Run a job as many times as --repeat says, and fold the runs into one. Raise if it cannot be installed."""
        numbers = [job.repeat or self._settings.repeat] if job.again or job.repeat else range(self._settings.repeat)
        if not all(map(self._store.has, job.wanted)):
            shown.begin(job.id, "fetching packages for")
        with self._leases.lease(job, alone=manner.alone, cleared=manner.alone and manner.isolated):
            shown.begin(job.id, "running alone:" if manner.alone else "running")
            try:
                runs = [self._executor.attempt(job, number, manner) for number in numbers]
            except (CouldNotTell, OSError) as problem:
                log = problem.log if isinstance(problem, Unjudged) else None
                return NotRun("error", self._index.redact(str(problem)), log)
        used = functools.reduce(FileUse.__or__, (run.used for run in runs))
        return CellRun(_folded([run.observation for run in runs]), used, all(run.storable for run in runs))

    def keep(self, job: Job, key: Key, ran: CellRun) -> None:
        if job.repeat:
            return
        target, is_current = job.cell.target, key.snapshot.is_current()
        if not is_current:
            self._snapshots.forget(target.inputs)
        unlisted = sorted(path for path in ran.used.modules if os.path.realpath(path) not in key.snapshot.paths)
        if unlisted and target.declares_inputs:
            why = f"{target.spelling} imports {unlisted[0]}, which `inputs` leaves out, so its results are not stored."
            self._say(f"pinproof: {why}")
        self.results(job).put(key, ran.observation if ran.storable and is_current and not unlisted else None)

    def key(self, job: Job, isolated: bool) -> Key:
        target, settings = job.cell.target, self._settings
        local = [package.content for package in job.needs.local]
        reading = job.reading and [job.reading.packages, job.reading.folders]
        parts = {
            "its packages": [
                job.packages,
                job.test_tools,
                job.releases_key,
                local,
                [*map(str, job.needs.indexed)],
                job.forced,
            ],
            "pinproof itself": code_digest(),
            "the machine's software": [job.python.key, self._system, job.device == "cuda" and self._machine.gpu()],
            "its variables": shell.lasting(job.variables),
            "its arguments": [target.kind, target.path, target.root, target.start, target.is_bare, target.arguments],
            # A check that a known issue names is not shrunk.
            "its manifest": [target.manifest.preload, job.known_failures],
            "the options": [job.device, settings.profile, settings.seed, settings.repeat, settings.smoke, isolated],
            "the checks to run": [sorted(job.only), job.again],
            "the saved files": reading,
        }
        cell = digest(target.path, job.id, sorted(job.only), job.again, isolated)
        return Key(cell, {name: digest(part) for name, part in parts.items()}, self.snapshot(target))

    @functools.cached_property
    def _system(self) -> str:
        """A missing program or library is a common reason to skip or to fail, so installing any reruns the cells."""
        programs = [sorted(os.listdir(folder)) for folder in SYSTEM_PATH.split(":") if os.access(folder, os.R_OK)]
        return digest(programs, file_digest(Path("/etc/ld.so.cache")))


def _folded(seen: Sequence[Observation]) -> Observation:
    """Fold repeated runs into one. Readers get the first run's files, unless the writer failed in any run."""
    checks = fold_repeats([each.checks for each in seen])
    first = next((each.notes for each in seen if each.notes.writers), seen[0].notes)
    return Observation(
        checks=checks,
        seconds=sum(each.seconds for each in seen),
        log="\n".join(dict.fromkeys(each.log for each in seen)),
        notes=replace(
            first,
            writers=artifacts.passed(first, checks),
            readers=max((each.notes.readers for each in seen), key=len),
            recorded=fold_values([each.notes.recorded for each in seen]),
        ),
        remarks=list(dict.fromkeys(remark for each in seen for remark in each.remarks)),
        borrowed=seen[0].borrowed,
        hash_seed=seen[0].hash_seed,
    )
