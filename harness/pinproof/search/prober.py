"""Runs the cells that a search asks about, and remembers each result by its lock."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from pinproof.engine.assemble import Finished
from pinproof.model.recorded import fold_values
from pinproof.model.results import Result
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.engine import Engine


@dataclass(frozen=True)
class ProbeRecord:
    cell: Cell
    result: Result
    # It ignored stored results, and ran in a new environment and process.
    confirming: bool
    # It was installed although metadata forbids it.
    forced: bool


class Prober:
    """A lock is run once, and once more if it has to be confirmed, however many cells resolve to it."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.log: list[ProbeRecord] = []
        # For each lock, its ordinary run under False and its confirming run under True.
        self._runs: dict[Hashable, dict[bool, Finished]] = {}

    def run(self, cell: Cell | Job, confirming: bool = False) -> Result:
        return self.run_all([cell], confirming)[0].result

    def run_all(self, cells: Sequence[Cell | Job], confirming: bool = False) -> list[Finished]:
        return self._probe(self.engine.in_parallel(self.locked, cells), confirming)

    def read(self, reader: Finished, writer: Finished, confirming: bool) -> Result | None:
        """Run the reader's checks on the files that the writer saved. None if there are no such files."""
        return next((each.result for each in self._probe(self.engine.readings([reader], [writer]), confirming)), None)

    def locked(self, cell: Cell | Job) -> Job | Finished:
        """The job for a cell, or the result that says why it has no lock."""
        if isinstance(cell, Job):
            return cell
        job = self.engine.lock(cell)
        return job if isinstance(job, Job) else self.engine.refused(cell, job)

    def pins(self, cell: Cell) -> dict[str, str] | None:
        """A cell's lock as pins that another cell can be held to. None if it has no lock."""
        job = self.engine.lock(cell)
        if not isinstance(job, Job):
            return None
        local = {package.name for package in job.needs.local}
        suffix = "+cpu" if self.engine.settings.torch_backend else ""  # The engine swaps these builds in itself.
        return {name: version.removesuffix(suffix) for name, version in job.packages.items() if name not in local}

    def is_cheap(self, cell: Cell) -> bool:
        job = self.engine.lock(cell)
        return not isinstance(job, Job) or self.engine.is_cheap(job)

    def requirements(self, cell: Cell) -> Mapping[str, Mapping[str, str]]:
        """What each package of a cell that has run depends on. Nothing is downloaded to find out."""
        job = self.engine.lock(cell)
        packages = [each for each in job.wanted if each.name in job.packages] if isinstance(job, Job) else []
        return {each.name: self.engine.requires(each, fetch=False) for each in packages}

    def _probe(self, work: Sequence[Job | Finished], confirming: bool) -> list[Finished]:
        """Every run of every search passes through here, in batches that the engine runs side by side."""
        keys = list(map(_key, work))
        due: dict[Hashable, Job | Finished] = {}
        for key, each in zip(keys, work, strict=True):
            runs = self._runs.setdefault(key, {})
            if not runs or (confirming and True not in runs and isinstance(each, Job)):
                due.setdefault(key, each)
        for key, finished in zip(due, self.engine.run(list(due.values()), confirming), strict=True):
            result = finished.result
            if earlier := self._runs[key].get(False):
                # Two runs can tell a value that drifted from one that is never the same twice.
                recorded = fold_values([result.recorded, earlier.result.recorded])
                result = msgspec.structs.replace(result, recorded=recorded)
            self._runs[key][confirming] = replace(finished, result=result)
            self.log.append(ProbeRecord(finished.cell, result, confirming, bool(finished.job and finished.job.forced)))
        return [self._runs[key].get(confirming) or self._runs[key][not confirming] for key in keys]


def _key(work: Job | Finished) -> Hashable:
    if isinstance(work, Finished):
        return work.result.id
    cell, writer = work.cell, work.reading.writer.id if work.reading else None
    packages = frozenset(package.key for package in work.wanted)
    return cell.target.name, cell.python, cell.device, packages, work.forced, writer
