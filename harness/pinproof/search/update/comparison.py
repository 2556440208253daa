"""Runs every target under sets of new pins, and compares each set with the old pins."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pinproof.engine.assemble import Finished
from pinproof.judge import update
from pinproof.judge.update import FilesOf, Remark, RemarkKind, SideResults, UpdateVerdict
from pinproof.model.results import WHOLE_CELL, Result
from pinproof.pinfiles.model import PinFile
from pinproof.run.job import Job
from pinproof.search import file_sides
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange
from pinproof.search.environments import TargetEnvironment
from pinproof.search.prober import Prober
from pinproof.search.sides import Pair, Side

# For each environment, the checks to run there. An empty set stands for all of them.
Watched = Mapping[TargetEnvironment, frozenset[str]]
# An environment, its new pins and the checks to run.
_Work = tuple[TargetEnvironment, Side, frozenset[str]]


@dataclass(frozen=True)
class OldAndNew:
    """One environment under the old pins and under new ones."""

    environment: TargetEnvironment
    old: Side | None
    new: Side
    before: SideResults | None
    after: SideResults
    remarks: Sequence[Remark]
    # The old and the new job behind each of the compared results.
    jobs: Mapping[FilesOf, tuple[Job | None, Job]]
    # The checks that were run, if not all of them were.
    only: frozenset[str]
    prober: Prober

    @cached_property
    def regressions(self) -> list[Remark]:
        return update.of_kind("regression", self.remarks)

    @cached_property
    def sides(self) -> Pair:
        assert self.old
        return Pair(self.prober, self.old, self.new)

    @property
    def changes(self) -> list[VersionChange]:
        return self.sides.changes if self.old else []


@dataclass(frozen=True)
class UpdateRun:
    """Every environment under one set of new pins."""

    pairs: Sequence[OldAndNew]

    @property
    def verdict(self) -> UpdateVerdict:
        return update.verdict((r for pair in self.pairs for r in pair.remarks), (p.after for p in self.pairs))

    def of_kind(self, kind: RemarkKind) -> list[Remark]:
        return update.of_kind(kind, (remark for pair in self.pairs for remark in pair.remarks))

    @property
    def first_regressed(self) -> OldAndNew | None:
        return next((pair for pair in self.pairs if pair.regressions), None)

    @property
    def changes(self) -> list[VersionChange]:
        return sorted({change for pair in self.pairs for change in pair.changes}, key=str)

    def foremost_first(self, changes: Sequence[VersionChange]) -> list[VersionChange]:
        """A bot moves one package, and those that it requires move with it. So the one that none requires leads."""
        moved = {change.package for change in self.changes}
        sides = [(pair, side) for pair in self.pairs for side in (pair.old, pair.new) if side and not side.refusal]
        needs = (each for pair, side in sides for each in pair.prober.requirements(side.cell).items())
        brought = {required for name, listed in needs if name in moved for required in listed}
        return sorted(changes, key=lambda change: change.package in brought)

    @property
    def results(self) -> list[Result]:
        seen = (each for pair in self.pairs for each in (pair.before, pair.after) if each)
        return list({result.id: result for each in seen for result in each.results}.values())


class UpdateComparison:
    def __init__(self, prober: Prober, environments: Sequence[TargetEnvironment]) -> None:
        self.prober = prober
        self.environments = environments
        self.old = {environment: file_sides.old_side(prober, environment) for environment in environments}

    def attempt(self, file: Callable[[TargetEnvironment], PinFile]) -> UpdateRun:
        return UpdateRun(self.compare(self._work(file)))

    def with_versions(self, pins: Pins, label: str = "", watched: Watched | None = None) -> UpdateRun:
        """Try the new file with these versions in place of its own. With `watched`, only what it names is run."""
        return UpdateRun(self.compare(self._work(partial(_with_versions, pins), label, watched)))

    def run_together(self, candidates: Sequence[Pins], watched: Watched | None) -> None:
        self.compare([each for pins in candidates for each in self._work(partial(_with_versions, pins), "", watched)])

    def _work(
        self, file: Callable[[TargetEnvironment], PinFile], label: str = "", watched: Watched | None = None
    ) -> list[_Work]:
        sides = [(each, self.resolve(each, file(each), label)) for each in self.environments]
        due = [(each, new) for each, new in sides if watched is None or each in watched or new.refusal]
        return [(each, new, (watched or {}).get(each, frozenset())) for each, new in due]

    def resolve(self, environment: TargetEnvironment, file: PinFile, label: str = "") -> Side:
        return file_sides.new_side(self.prober, environment, file, self.old[environment], label)

    def compare(self, work: Sequence[_Work]) -> list[OldAndNew]:
        """Run each side that has not run yet. The remarks rest on one run of each, until `Settler` has weighed them."""
        sides = [(side, only) for each, new, only in work for side in (self.old[each], new)]
        # One batch lets them run side by side.
        self.prober.run_all([self._job(side, only) for side, only in sides if side and not side.refusal])
        return [self._pair(*each) for each in work]

    def _pair(self, environment: TargetEnvironment, new: Side, only: frozenset[str]) -> OldAndNew:
        old = self.old[environment]
        earlier, later = self._runs(old, None, only) if old else {}, self._runs(new, old, only)
        before, after = _results(earlier) if earlier else None, _results(later)
        remarks = [*update.compare(before, after, self.prober.noise), *self._untried(environment, new, after.own)]
        jobs = {}
        for files, run in later.items():
            # Both readings are compared with how the old pins read their own files.
            other = earlier.get(files and "own")
            if run.job and run.result.checks:
                old_job = other.job if other and other.result.checks else None
                jobs[files] = old_job and _whole(old_job), _whole(run.job)
        return OldAndNew(environment, old, new, before, after, remarks, jobs, only, self.prober)

    def _job(self, side: Side, only: frozenset[str]) -> Job | Finished:
        job = self.prober.locked(side.cell)
        return replace(job, only=only) if isinstance(job, Job) else job

    def _runs(self, side: Side, old: Side | None, only: frozenset[str]) -> dict[FilesOf, Finished]:
        if side.refusal:  # The user chose these pins, so their conflict is a finding.
            return {None: self.prober.pipeline.refused(side.cell, side.refusal, must_resolve=True)}
        own, *older = self.prober.run_all([self._job(each, only) for each in (side, old) if each and not each.refusal])
        writers: list[tuple[FilesOf, Finished]] = [] if only else [("own", own), *(("old", each) for each in older)]
        readings = {files: job for files, writer in writers if (job := self.prober.reading(own, writer))}
        return {None: own, **dict(zip(readings, self.prober.run_all(list(readings.values())), strict=True))}

    def _untried(self, environment: TargetEnvironment, new: Side, result: Result) -> Iterator[Remark]:
        """Doubts about changes between the files that never reached a cell, because something else was installed."""
        base, head = environment.base, new.file
        if base is None or new.refusal:
            return
        local = file_sides.local_names(self.prober.pipeline, new.template)
        # Where the new file puts a local package in the place of a release, running that package is the change.
        old = self.old[environment]
        local -= {name for name in local if old and name in old.lock and not head.statements(name)}
        urls = [{(item.name, item.identity) for item in file.unindexed if not item.path} for file in (base, head)]
        moved = {name for name, _ in urls[0] ^ urls[1]} | file_sides.restated(base, head)
        causes = dict.fromkeys(moved & local, "a local package was run in its place")
        causes |= dict.fromkeys(environment.relabelled & new.lock.keys() - moved, "the index lacks the labelled build")
        by_conda = {name for name, _ in base.from_conda.items() ^ head.from_conda.items()}
        causes |= dict.fromkeys(by_conda - moved, "conda installs it")
        for name, cause in sorted(causes.items()):
            message = f"the change to {name} was not tried: {cause}"
            yield Remark("doubt", result, None, WHOLE_CELL, "unsupported", message)


def _with_versions(pins: Pins, environment: TargetEnvironment) -> PinFile:
    return environment.head.with_versions(pins)


def _results(runs: Mapping[FilesOf, Finished]) -> SideResults:
    results = {files: run.result for files, run in runs.items()}
    return SideResults(results[None], results.get("own"), results.get("old"))


def _whole(job: Job) -> Job:
    return replace(job, only=frozenset(), repeat=0)
