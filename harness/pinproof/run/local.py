"""Runs jobs on this machine, and keeps their results."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from pinproof.base.errors import CouldNotTell, Stopped
from pinproof.base.files import digest
from pinproof.base.memo import Memo
from pinproof.base.own_code import code_digest
from pinproof.install.store import PackageStore, Unavailable
from pinproof.model.not_run import NotRun
from pinproof.model.recorded import fold_values
from pinproof.model.results import Device
from pinproof.model.settings import Settings
from pinproof.plan.targets import Target
from pinproof.run import artifacts, files_read
from pinproof.run.artifacts import Artifacts
from pinproof.run.attempt import CellRun, Conflict, Executor, Unjudged
from pinproof.run.job import Job
from pinproof.run.progress import Progress
from pinproof.run.repeats import fold_repeats
from pinproof.run.result_cache import Observation, ResultStore
from pinproof.run.schedule import Schedule
from pinproof.system.cache import Cache
from pinproof.system.index import Index
from pinproof.system.machine import Machine
from pinproof.system.processes import Processes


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
    ) -> None:
        self._settings = settings
        self._index = index
        self._machine = machine
        self._processes = processes
        self._store = store
        self._executor = executor
        self._results = ResultStore(cache.results)
        self._declared: Memo[Path, str] = Memo()

    def stored(self, job: Job, key: str) -> Observation | None:
        found = None if self._settings.no_cache else self._results.get(key)
        if found is None or found.seconds > self._executor.timeout(job) * self._settings.repeat:
            return None
        return found if all(self._executor.archives.is_intact(role.folder) for role in found.notes.writers) else None

    def device(self, job: Job) -> Device:
        return job.device

    def execute(self, jobs: Sequence[Job], isolated: bool, shown: Progress, report: Report) -> None:
        schedule = Schedule(jobs, self._store, on_new_build=lambda: self._executor.forks.trim(0))

        def work() -> None:
            job = None
            with contextlib.suppress(Stopped):
                while job := schedule.take(job):
                    key, ran = self.key(job, isolated), self.attempt(job, isolated, shown)
                    if isinstance(ran, CellRun):
                        self.keep(key, ran)
                    report(job, ran if isinstance(ran, NotRun) else Observed(ran.observation, job.device))
                    schedule.finish(job)

        fetcher = threading.Thread(target=schedule.fetch_ahead, daemon=True)
        with threads(self._settings.jobs, self._processes) as pool, contextlib.closing(schedule):
            workers = [pool.submit(work) for _ in range(min(self._settings.jobs, len(jobs)))]
            fetcher.start()
            for worker in as_completed(workers):
                worker.result()
        fetcher.join()

    def attempt(self, job: Job, isolated: bool, shown: Progress) -> CellRun | NotRun:
        """Run a job as many times as --repeat says, and fold the runs into one."""
        numbers = [self._settings.repeat] if job.again else range(self._settings.repeat)
        try:
            if not all(map(self._store.has, job.wanted)):
                shown.begin(job.id, "fetching packages for")
            with self._store.lease(job.wanted):
                shown.begin(job.id, "running")
                attempts = [self._executor.attempt(job, number, isolated) for number in numbers]
        except Unavailable as lack:
            return NotRun("unsupported", str(lack))
        except Conflict as conflict:
            return NotRun("conflict", str(conflict))
        except (CouldNotTell, OSError) as problem:
            log = problem.log if isinstance(problem, Unjudged) else None
            return NotRun("error", self._index.redact(str(problem)), log)
        return CellRun(
            _folded([attempt.observation for attempt in attempts]),
            set().union(*(attempt.read for attempt in attempts)),
            self.is_unchanged(job.cell.target) and all(attempt.storable for attempt in attempts),
        )

    def is_unchanged(self, target: Target) -> bool:
        """Whether the target's files are as they were when this was first asked. A switch of branches changes them."""
        declared = files_read.declared_digest(target)
        return declared == self._declared.get(target.path, lambda: declared)

    def keep(self, key: str, ran: CellRun) -> None:
        # The stored result is out of date now, even if the new one cannot be stored.
        self._results.forget(key)
        if ran.storable:
            self._results.put(key, ran.observation, ran.read)

    def key(self, job: Job, isolated: bool) -> str:
        target, settings = job.cell.target, self._settings
        return digest(
            [
                job.packages,
                job.overlay,
                job.index,
                [package.content for package in job.needs.local],
                [*map(str, job.needs.indexed)],
            ],
            [self._declared.get(target.path, lambda: files_read.declared_digest(target)), code_digest()],
            [job.python.key, job.device, self._machine.gpu() if job.device == "cuda" else ""],
            [target.kind, target.root, target.manifest.preload, job.variables],
            [pattern for issue in job.issues for pattern in issue.checks],  # These checks are not shrunk.
            [settings.profile, settings.seed, settings.repeat, settings.pytest_args, isolated, job.again],
            job.reading and [job.reading.packages, job.reading.folders],
            job.forced,
        )


def _folded(seen: Sequence[Observation]) -> Observation:
    """Fold repeated runs into one. Readers get the first run's files, unless the writer failed in any run."""
    checks = fold_repeats([each.checks for each in seen])
    first = next((each.notes for each in seen if each.notes.writers), seen[0].notes)
    return Observation(
        checks=checks,
        seconds=sum(each.seconds for each in seen),
        log="\n".join(dict.fromkeys(each.log for each in seen)),
        notes=Artifacts(
            writers=artifacts.passed(first, checks),
            readers=max((each.notes.readers for each in seen), key=len),
            recorded=fold_values([each.notes.recorded for each in seen]),
        ),
    )
