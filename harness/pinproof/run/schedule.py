"""Orders the jobs so that they use one torch build at a time, and fetches the next build in the meantime."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence

from pinproof.base.errors import CouldNotTell, InputError, Stopped
from pinproof.install.record import PackageSpec
from pinproof.install.store import PackageStore, Unavailable
from pinproof.run.job import Job


class Schedule:
    def __init__(self, jobs: Sequence[Job], store: PackageStore, on_new_build: Callable[[], None]) -> None:
        self._store = store
        self._on_new_build = on_new_build
        builds: dict[Hashable, dict[Hashable, deque[Job]]] = {}
        for job in jobs:
            builds.setdefault(job.build, {}).setdefault(job.lane, deque()).append(job)
        # Builds that are on disk go first, before eviction can take them.
        self._builds = sorted(builds.values(), key=lambda lanes: not self._is_on_disk(next(iter(lanes.values()))[0]))
        self._order = [(n, job) for n, lanes in enumerate(self._builds) for lane in lanes.values() for job in lane]
        self._current = 0
        self._entered: set[Hashable] = set()
        self._taken: set[Job] = set()
        self._held: dict[Job, contextlib.ExitStack] = {}
        self._closed = False
        self._changed = threading.Condition()

    def take(self, previous: Job | None) -> Job | None:
        """Give a worker its next job, from the same lane if possible, so that it can reuse a preloaded process."""
        with self._changed:
            if self._current < len(self._builds) and not self._builds[self._current]:
                self._current += 1
                self._on_new_build()
                self._changed.notify_all()
            if self._closed or self._current == len(self._builds):
                return None
            lanes = self._builds[self._current]
            if previous and previous.lane in lanes:
                lane: Hashable = previous.lane
            else:
                lane = next((lane for lane in lanes if lane not in self._entered), next(iter(lanes)))
            self._entered.add(lane)
            job = lanes[lane].popleft()
            if not lanes[lane]:
                del lanes[lane]
            self._taken.add(job)
            return job

    def finish(self, job: Job) -> None:
        with self._changed:
            held = self._held.pop(job, None)
        if held:
            held.close()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for job in list(self._held):
            self.finish(job)

    def fetch_ahead(self) -> None:
        """Install packages early, in a thread of its own. Errors are ignored, as they recur when the job runs."""
        for build, job in self._order:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or build <= self._current + 1)  # noqa: B023
                if self._closed:
                    return
                if job in self._taken:
                    continue
            with (
                contextlib.suppress(CouldNotTell, Unavailable, Stopped, OSError, InputError),
                contextlib.ExitStack() as stack,
            ):
                stack.enter_context(self._store.lease(job.wanted, ahead=True))
                with self._changed:
                    if job not in self._taken and not self._closed:
                        self._held[job] = stack.pop_all()

    def _is_on_disk(self, job: Job) -> bool:
        return self._store.has(PackageSpec("torch", job.build[1], job.python, job.index))
