"""The host's side of a Dask cluster: it sends jobs with their files, and stores what comes back."""

from __future__ import annotations

import importlib.util
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pinproof.base.errors import InputError
from pinproof.base.files import digest
from pinproof.base.memo import Memo
from pinproof.base.terminal import say
from pinproof.engine.cluster import parcels
from pinproof.engine.cluster.messages import Done, Order, Task
from pinproof.engine.session import Session
from pinproof.model.not_run import NotRun
from pinproof.model.results import Device
from pinproof.plan.targets import Target
from pinproof.run import files_read
from pinproof.run.archives import Archives
from pinproof.run.attempt import CellRun
from pinproof.run.job import Job
from pinproof.run.local import Observed, Report
from pinproof.run.progress import Progress

if TYPE_CHECKING:
    from pinproof.engine.cluster.connection import Connection


def check_address(address: str) -> None:
    found = re.fullmatch(r"(?:(?:tcp|tls|wss?)://)?(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address)
    if not found or not 0 < int(found[1]) < 2**16:
        raise InputError("--scheduler takes the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786.")
    if importlib.util.find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask. Install pinproof with its extra: pip install 'pinproof[dask]'.")


class Cluster:
    """A backend that connects only when a job has no stored result."""

    def __init__(self, address: str, session: Session, targets: Iterable[Target]) -> None:
        self._address = address
        self._session = session
        self._connection: Connection | None = None
        self._surveyed: Memo[None, tuple[Connection, dict[str, str]]] = Memo()
        self._outgoing = Archives(session.scratch / "outgoing")
        self._packed: Memo[Path, str] = Memo()
        projects: dict[Path, list[Target]] = defaultdict(list)
        for target in targets:
            session.runner.is_unchanged(target)  # This fixes the key to the files as they are gathered.
            projects[parcels.root_of(target)].append(target)
        self._parcels = {root: parcels.gather(root, its_targets) for root, its_targets in projects.items()}

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def key(self, job: Job, isolated: bool, device: Device | None = None) -> str:
        """A worker's result must never stand in for one of this machine's, so the key names the cluster."""
        device = device or self.device(job)
        gpus = sorted(set(self._gpus.values())) if device == "cuda" else []
        return digest(self._session.runner.key(job, isolated), self._address, device, gpus)

    def execute(self, jobs: Sequence[Job], isolated: bool, shown: Progress, report: Report) -> None:
        def begin(job: Job) -> Task:
            shown.begin(job.id, "running")
            return self._task(job, isolated)

        ordered = [(job, self._needs_gpu(job)) for job in sorted(jobs, key=lambda job: job.build)]
        for job, answer in self._connected[0].run(ordered, begin, self._archive):
            report(job, self._accept(job, isolated, answer))

    @property
    def _connected(self) -> tuple[Connection, dict[str, str]]:
        return self._surveyed.get(None, self._connect)

    def _connect(self) -> tuple[Connection, dict[str, str]]:
        from pinproof.engine.cluster.connection import Connection

        settings = replace(self._session.settings, index_url=self._session.index.url, out=None)
        self._connection = Connection(self._address, Order(os.urandom(16).hex(), settings))
        return self._connection, self._connection.survey()

    @cached_property
    def _gpus(self) -> dict[str, str]:
        """The GPU that each worker really has, for the workers that declare one."""
        gpus = self._connected[1]
        if not gpus:
            say("No worker declares a GPU (`dask worker --resources GPU=1`), so CUDA cells are simulated.")
        for worker in (worker for worker, gpu in gpus.items() if not gpu):
            say(f"The worker {worker} declares a GPU and nvidia-smi finds none, so CUDA cells are simulated there.")
        return gpus

    def _needs_gpu(self, job: Job) -> bool:
        return job.cell.device == "cuda" and bool(self._gpus)

    def device(self, job: Job) -> Device:
        return "simulated" if job.cell.device == "cuda" and not any(self._gpus.values()) else job.cell.device

    def _task(self, job: Job, isolated: bool) -> Task:
        root, names = parcels.root_of(job.cell.target), job.cell.target.manifest.pass_env
        sent = replace(
            job,
            needs=replace(job.needs, python=replace(job.python)),  # The copy has no cached wheel tags to send.
            device="cuda" if self._needs_gpu(job) else self.device(job),
            passed={name: os.environ.get(name) for name in names if name != "CUDA_VISIBLE_DEVICES"},
        )
        wheels = tuple(self._pack(package.wheel, [package.wheel]) for package in job.needs.local)
        return Task(
            sent, isolated, {**job.packages, **job.overlay}, self._pack(root, self._parcels[root].paths), wheels
        )

    def _pack(self, name: Path, paths: Iterable[Path]) -> str:
        """Archive files under their whole paths, so that a worker's copy shows which file it stands for."""
        return self._packed.get(name, lambda: self._outgoing.keep(Path("/"), paths))

    def _archive(self, name: str) -> bytes:
        return (self._outgoing if self._outgoing.has(name) else self._session.executor.archives).read(name)

    def _accept(self, job: Job, isolated: bool, done: Done | NotRun) -> Observed | NotRun:
        if isinstance(done, NotRun):
            return done
        if path := self._parcels[parcels.root_of(job.cell.target)].shortfall(done):
            why = f"it looked for {path}, which the worker lacks. Only the project is sent, less its hidden folders."
            return NotRun("error", why, done.observation.log)
        try:
            for content in done.written:
                self._session.executor.archives.receive(content)
        except OSError as problem:
            return NotRun("error", f"its files could not be kept: {problem}", done.observation.log)
        # The host cannot see a change to a file that only the worker has.
        watched = all(files_read.state(entry) == state for entry, state in done.read_there.items())
        storable = done.storable and watched and self._session.runner.is_unchanged(job.cell.target)
        ran = CellRun(done.observation, {*done.read, *done.read_there}, storable)
        self._session.runner.keep(self.key(job, isolated, done.device), ran)
        return Observed(done.observation, done.device)
