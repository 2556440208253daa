"""Gives each job its packages. One that finds the disk too small waits for the others, and then has it to itself."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from pinproof.install.eviction import NoRoom
from pinproof.install.store import PackageStore
from pinproof.run.job import Job


class Leases:
    def __init__(self, store: PackageStore, drop_environments: Callable[[], None]) -> None:
        self._store = store
        self._drop_environments = drop_environments
        self._early: dict[Job, contextlib.ExitStack] = {}
        self._changed = threading.Condition()
        # How many jobs are being fetched or run, and how many wait for all of those to end.
        self._busy = self._waiting = 0

    def fetch_early(self, job: Job) -> None:
        """Install a job's packages, and keep them from eviction until `release` or until another needs the room."""
        with self._turn(alone=False), contextlib.ExitStack() as stack:
            stack.enter_context(self._store.lease(job.wanted, ahead=True))
            self._early[job] = stack.pop_all()

    def release(self, *jobs: Job) -> None:
        for job in jobs:
            self._early.pop(job, contextlib.ExitStack()).close()

    @contextlib.contextmanager
    def lease(self, job: Job, *, alone: bool) -> Iterator[None]:
        """Without `alone`, the job runs beside others for as long as its packages find room."""
        with contextlib.ExitStack() as stack:
            if not alone:
                stack.enter_context(self._turn(alone=False))
                try:
                    stack.enter_context(self._store.lease(job.wanted))
                except NoRoom:
                    alone = True
            if alone:
                with self._queued():
                    stack.close()
                    stack.enter_context(self._turn(alone=True))
                    self.release(*self._early)
                    self._drop_environments()
                    stack.enter_context(self._store.lease(job.wanted))
            yield

    @contextlib.contextmanager
    def _turn(self, *, alone: bool) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not (self._busy if alone else self._waiting))
            self._busy += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def _queued(self) -> Iterator[None]:
        """No further job begins during this block."""
        with self._changed:
            self._waiting += 1
        try:
            yield
        finally:
            with self._changed:
                self._waiting -= 1
                self._changed.notify_all()
