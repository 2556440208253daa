"""The host's side of a Dask cluster: it sends jobs with their files, and stores what comes back."""

from __future__ import annotations

import importlib.util
import os
import re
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
from pinproof.run.attempt import CellRun
from pinproof.run.job import Job
from pinproof.run.local import Observed, Report
from pinproof.run.progress import Progress
from pinproof.run.result_cache import Key
from pinproof.system.archives import Archives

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

    def __init__(self, address: str, session: Session, targets: Sequence[Target]) -> None:
        self._address = address
        self._session = session
        self._connection: Connection | None = None
        self._surveyed: Memo[None, tuple[Connection, dict[str, str]]] = Memo()
        self._outgoing = Archives(session.scratch / "outgoing")
        self._packed: Memo[object, str] = Memo()
        # The workers get the files as they are now, so results are stored under this state whatever happens later.
        self._snapshots = {target.inputs: session.runner.snapshot(target) for target in targets}
        self._parcels = {t.inputs: parcels.gather(self._snapshots[t.inputs], t.start or t.root) for t in targets}

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def key(self, job: Job, isolated: bool, device: Device | None = None) -> Key:
        """A worker's result must never stand in for one of this machine's, so the key names the cluster."""
        device = device or self.device(job)
        gpus = sorted(set(self._gpus.values())) if device == "cuda" else []
        key = self._session.runner.key(job, isolated)
        return Key(
            digest(key.cell, self._address),
            {**key.parts, "the cluster": digest(self._address, device, gpus)},
            key.snapshot,
        )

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

        settings = replace(self._session.settings, out=None)
        self._connection = Connection(
            self._address, Order(os.urandom(16).hex(), settings, self._session.index.settings)
        )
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
        names, parcel = job.cell.target.manifest.pass_env, self._parcels[job.cell.target.inputs]
        sent = replace(
            job,
            needs=replace(job.needs, python=replace(job.python)),  # The copy has no cached wheel tags to send.
            device="cuda" if self._needs_gpu(job) else self.device(job),
            passed={name: os.environ.get(name) for name in names if name != "CUDA_VISIBLE_DEVICES"} | {**job.passed},
        )
        wheels = tuple(self._pack(package.wheel, [package.wheel]) for package in job.needs.local)
        return Task(sent, isolated, {**job.packages, **job.test_tools}, self._pack(parcel, parcel.paths), wheels)

    def _pack(self, name: object, paths: Iterable[Path]) -> str:
        """Archive files under their whole paths, so that a worker's copy shows which file it stands for."""
        return self._packed.get(name, lambda: self._outgoing.keep(Path("/"), paths))

    def _archive(self, name: str) -> bytes:
        return (self._outgoing if self._outgoing.has(name) else self._session.executor.archives).read(name)

    def _accept(self, job: Job, isolated: bool, done: Done | NotRun) -> Observed | NotRun:
        if isinstance(done, NotRun):
            return done
        if path := self._parcels[job.cell.target.inputs].shortfall(done):
            why = f"it looked for {path}, which the worker lacks. Only the project is sent, or what `inputs` names."
            return NotRun("error", why, done.observation.log)
        try:
            for content in done.written:
                self._session.executor.archives.receive(content)
        except OSError as problem:
            return NotRun("error", f"its files could not be kept: {problem}", done.observation.log)
        ran = CellRun(done.observation, done.used, done.storable)
        self._session.runner.keep(
            job, replace(self.key(job, isolated, done.device), snapshot=self._snapshots[job.cell.target.inputs]), ran
        )
        return Observed(done.observation, done.device)
