"""The pipeline that every command shares: lock, look up, build, run, store, judge."""

from __future__ import annotations

import contextlib
import resource
import shlex
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from pinproof import committed, inputs, judge, progress
from pinproof.cache import Cache
from pinproof.errors import CouldNotTell
from pinproof.execution import Conflict, Executor, Unjudged
from pinproof.files import REPORT_MARK, digest, short_name, write_atomically
from pinproof.index import Index, configured_url
from pinproof.jobs import Job
from pinproof.local_packages import LocalPackages
from pinproof.locks import NoLock
from pinproof.machine import PLATFORM, Machine
from pinproof.memo import Memo
from pinproof.packages import PackageStore, Unavailable
from pinproof.plan import Cell
from pinproof.processes import Processes, Stopped
from pinproof.requirements import Range
from pinproof.resolver import Resolver, timestamp
from pinproof.result_store import Observation, ResultStore, own_code
from pinproof.results import Result
from pinproof.schedule import Schedule
from pinproof.settings import Settings
from pinproof.targets import Target
from pinproof.uv import Uv
from pinproof.workspace import passed_variables


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM, with the results that were finished."""

    def __init__(self, results: list[Result]) -> None:
        self.results = results


@contextlib.contextmanager
def open_session(settings: Settings) -> Iterator[Session]:
    # Each package in use holds a file lock open, and macOS allows only 256 by default.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10240 if hard < 0 else min(hard, 10240)), hard))
    index = Index(configured_url(settings.index_url))
    cache = Cache()
    with cache.scratch() as scratch, contextlib.closing(Processes(scratch)) as processes:
        session = Session(settings, index, cache, scratch, processes)
        try:
            yield session
        finally:
            session.executor.forks.trim(0)


class Session:
    def __init__(self, settings: Settings, index: Index, cache: Cache, scratch: Path, processes: Processes) -> None:
        uv = Uv(processes, index, scratch, cache.metadata)
        self.settings = settings
        self.index = index
        self.machine = Machine(processes, uv)
        self.resolver = Resolver(uv, index, self.machine, LocalPackages(uv, cache, scratch), cache)
        self.store = PackageStore(cache, uv, index)
        self.executor = Executor(settings, cache, scratch, processes, uv, self.store)
        self._processes = processes
        self._results = ResultStore(cache.results)
        self._declared: Memo[Path, str] = Memo()

    def expand(self, target: Target, name: str, wanted: Range, where: str | None = None) -> Sequence[str]:
        """The releases on the index that a range stands for."""
        return self.index.matching(
            name, wanted, where or f"{target.manifest.source}: pins.{name}", target.package_names()
        )

    def lock(self, cell: Cell) -> Job | NoLock:
        """The committed lock if there is a current one; else one resolved now, and kept only in the cache."""
        try:
            needs = self.resolver.needs(cell)
            lock = committed.find(cell, needs) or self.resolver.resolve(cell)
            if isinstance(lock, NoLock):
                return lock
            if self.settings.torch_backend:
                lock = self.resolver.with_cpu_builds(cell, lock)
            return Job(cell, needs, lock, self.machine.device(cell.device), self.index.public_url)
        except (CouldNotTell, OSError) as problem:
            return NoLock("error", self.index.redact(str(problem)))

    def lock_all(self, cells: Sequence[Cell]) -> list[Job | NoLock]:
        with self.threads(2 * self.settings.jobs + 2) as pool:
            return list(pool.map(self.lock, cells))

    @contextlib.contextmanager
    def threads(self, count: int) -> Iterator[ThreadPoolExecutor]:
        """A pool whose processes end, and whose queue is dropped, if its user leaves by an exception."""
        pool = ThreadPoolExecutor(count)
        try:
            yield pool
        except BaseException:
            self._processes.stop()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def run(self, cells: Sequence[Cell], *, confirming: bool = False) -> list[Result]:
        """A result for each cell, in order, with known issues applied to `expected` and not to `outcome`.

        `confirming` ignores stored results, and runs each cell in a plain new environment and process.
        Bad input in any cell is raised before one runs.
        """
        isolated = confirming or self.settings.isolated
        finished: dict[int, Result] = {}
        if self.settings.out:
            write_atomically(self.settings.out / REPORT_MARK, "")
        try:
            with progress.shown(len(cells)) as shown:

                def report(position: int, result: Result) -> None:
                    finished[position] = result
                    shown.finish(result)

                due: dict[Job, int] = {}
                for position, (cell, job) in enumerate(zip(cells, self.lock_all(cells), strict=True)):
                    if isinstance(job, NoLock):
                        report(position, self._unrun(cell, None, job))
                    elif not confirming and (stored := self.stored(job)):
                        report(position, self._judged(job, stored, cached=True))
                    else:
                        due[job] = position
                self._run_jobs(list(due), lambda job: report(due[job], self._execute(job, isolated, shown)))
        except KeyboardInterrupt:
            raise Interrupted([finished[position] for position in sorted(finished)]) from None
        return [finished[position] for position in range(len(cells))]

    def stored(self, job: Job) -> Observation | None:
        observation = None if self.settings.no_cache else self._results.get(self._key(job, self.settings.isolated))
        in_time = observation and observation.seconds <= self.executor.timeout(job) * self.settings.repeat
        return observation if in_time else None

    def _run_jobs(self, jobs: list[Job], execute: Callable[[Job], None]) -> None:
        schedule = Schedule(jobs, self.store, on_new_build=lambda: self.executor.forks.trim(0))

        def work() -> None:
            job = None
            with contextlib.suppress(Stopped):
                while job := schedule.take(job):
                    execute(job)
                    schedule.finish(job)

        fetcher = threading.Thread(target=schedule.fetch_ahead, daemon=True)
        with self.threads(self.settings.jobs) as pool, contextlib.closing(schedule):
            workers = [pool.submit(work) for _ in range(min(self.settings.jobs, len(jobs)))]
            fetcher.start()
            for worker in as_completed(workers):
                worker.result()
        fetcher.join()

    def _execute(self, job: Job, isolated: bool, shown: progress.Progress) -> Result:
        key = self._key(job, isolated)
        try:
            if not all(map(self.store.has, job.wanted)):
                shown.begin(job.cell.id, "fetching packages for")
            with self.store.lease(job.wanted):
                shown.begin(job.cell.id, "running")
                attempts = [self.executor.attempt(job, number, isolated) for number in range(self.settings.repeat)]
        except Unavailable as lack:
            return self._unrun(job.cell, job, NoLock("unsupported", str(lack)))
        except Conflict as conflict:
            return replace(self._unrun(job.cell, job, NoLock("conflict", str(conflict))), expected=False)
        except (CouldNotTell, OSError) as problem:
            result = self._unrun(job.cell, job, NoLock("error", self.index.redact(str(problem))))
            return (
                replace(result, log=self._keep_log(job.cell, problem.log)) if isinstance(problem, Unjudged) else result
            )
        seen = [attempt.observation for attempt in attempts]
        observation = Observation(
            checks=judge.fold_repeats([each.checks for each in seen]),
            seconds=sum(each.seconds for each in seen),
            log="\n".join(dict.fromkeys(each.log for each in seen)),
        )
        # What was just seen outranks what was stored, also where it cannot be stored itself.
        self._results.forget(key)
        if all(attempt.storable for attempt in attempts):
            self._results.put(key, observation, set().union(*(attempt.read for attempt in attempts)))
        return self._judged(job, observation, cached=False)

    def _key(self, job: Job, isolated: bool) -> str:
        target, settings = job.cell.target, self.settings
        return digest(
            [
                job.packages,
                job.overlay,
                job.index,
                [package.content for package in job.needs.local],
                job.needs.lines,
            ],
            [self._declared.get(target.path, lambda: inputs.declared_digest(target)), own_code()],
            [job.python.key, job.device, self.machine.gpu() if job.device == "cuda" else ""],
            [target.kind, target.root, target.manifest.preload, passed_variables(target, job.device)],
            [pattern for issue in job.issues for pattern in issue.checks],  # These are not shrunk.
            [settings.profile, settings.seed, settings.repeat, settings.pytest_args, isolated],
        )

    def _judged(self, job: Job, observation: Observation, cached: bool) -> Result:
        target = job.cell.target
        whole = not self.settings.pytest_args and target.manifest is not target.project.defaults
        checks = judge.apply_issues(observation.checks, job.issues, whole=whole)
        result = judge.with_checks(self._described(job.cell, job), checks)
        log = self._keep_log(job.cell, observation.log)
        return replace(result, cached=cached, seconds=round(observation.seconds, 2), log=log)

    def _unrun(self, cell: Cell, job: Job | None, why: NoLock) -> Result:
        expected = why.outcome == "unsupported" or (why.outcome == "conflict" and cell.origin != "explicit")
        return replace(self._described(cell, job), outcome=why.outcome, reason=why.reason, expected=expected)

    def _described(self, cell: Cell, job: Job | None) -> Result:
        """All that is known of a cell without running it."""
        return Result(
            id=cell.id,
            target=cell.target.name,
            title=cell.target.manifest.title,
            python=cell.python,
            device=job.device if job else self.machine.device(cell.device),
            pins=dict(cell.pins),
            packages=dict(job.packages) if job else {},
            overlay=dict(job.overlay) if job else {},
            cutoff=job.lock.cutoff if job else None,
            platform=PLATFORM,
            torch_backend=self.settings.torch_backend,
            profile=self.settings.profile,
            seed=self.settings.seed,
            reproduce=self._reproduce(cell),
            outcome="error",
            expected=False,
            signature=None,
            reason=None,
            cached=False,
            checks=[],
        )

    def _reproduce(self, cell: Cell) -> str:
        settings = self.settings
        values = {
            "--as-of": timestamp(cell.as_of) if isinstance(cell.as_of, datetime) else cell.as_of,
            "--profile": settings.profile if settings.profile != "default" else None,
            "--torch-backend": settings.torch_backend,
            "--seed": settings.seed,
            "--repeat": settings.repeat if settings.repeat > 1 else None,
            "--timeout": settings.timeout and f"{settings.timeout:g}",
            "--index-url": settings.index_url and self.index.public_url,
        }
        words = ["pinproof", "run", cell.target.spelling, *cell.options, "--cell", cell.id]
        words += [word for option, value in values.items() if value is not None for word in (option, str(value))]
        words += ["--isolated"] if settings.isolated else []
        return shlex.join([*words, *(["--", *settings.pytest_args] if settings.pytest_args else [])])

    def _keep_log(self, cell: Cell, log: str) -> str | None:
        if self.settings.out is None:
            return None
        name = f"logs/{short_name(cell.id)}.log"
        try:
            write_atomically(self.settings.out / name, self.index.redact(log))
        except OSError:  # A full disk must not cost the result.
            return None
        return name
