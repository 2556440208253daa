"""Runs every target under sets of new pins, and compares each set with the old pins."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pinproof.judge import update
from pinproof.judge.update import Remark, RemarkKind, SideResults, UpdateVerdict
from pinproof.model.results import WHOLE_CELL, Result
from pinproof.pinfiles.model import PinFile
from pinproof.search import locked_pins
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference
from pinproof.search.environments import TargetEnvironment
from pinproof.search.locked_pins import LockedPins
from pinproof.search.prober import Prober


@dataclass(frozen=True)
class OldAndNew:
    """One environment under the old pins and under new ones."""

    environment: TargetEnvironment
    old: LockedPins | None
    new: LockedPins
    before: SideResults | None
    after: SideResults
    remarks: Sequence[Remark]

    @cached_property
    def regressions(self) -> list[Remark]:
        return update.of_kind("regression", self.remarks)

    @property
    def changes(self) -> list[VersionChange]:
        """The changes between the two locks, or between the two files if a side has no lock."""
        if self.old is None:
            return []
        if self.old.refusal or self.new.refusal:
            return difference(self.old.file.exact, self.new.file.exact)
        return difference(self.old.lock, self.new.lock)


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

    @property
    def results(self) -> list[Result]:
        seen = (each for pair in self.pairs for each in (pair.before, pair.after) if each)
        return list({result.id: result for each in seen for result in each.results}.values())


class UpdateComparison:
    def __init__(self, prober: Prober, environments: Sequence[TargetEnvironment]) -> None:
        self.prober = prober
        self.environments = environments
        self.old = {environment: self._old_side(environment) for environment in environments}

    def attempt(self, file: Callable[[TargetEnvironment], PinFile], label: str = "") -> UpdateRun:
        work = [(each, replace(self.resolve(each, file(each)), label=label)) for each in self.environments]
        return UpdateRun(self.compare(work))

    def with_versions(self, pins: Pins, label: str = "") -> UpdateRun:
        """Try the new file with these versions in place of its own."""
        return self.attempt(lambda environment: environment.head.with_versions(pins), label)

    def resolve(self, environment: TargetEnvironment, file: PinFile) -> LockedPins:
        """A pin that was dropped or loosened no longer holds its package, so the old version is not kept."""
        fresh = _restated(environment.base, file) - file.exact.keys() if environment.base else set()
        return locked_pins.resolve(self.prober, environment.template, file, like=self.old[environment], fresh=fresh)

    def compare(
        self, work: Sequence[tuple[TargetEnvironment, LockedPins]], confirming: bool = False
    ) -> list[OldAndNew]:
        sides = [side for each, new in work for side in (self.old[each], new) if side and not side.refusal]
        self.prober.run_all([side.cell for side in sides], confirming)  # One batch lets them run side by side.
        pairs = []
        for environment, new in work:
            old = self.old[environment]
            before = self._results(old, None, confirming) if old else None
            after = self._results(new, old, confirming)
            remarks = [*update.compare(before, after), *self._untried(environment, new, after.own)]
            pairs.append(OldAndNew(environment, old, new, before, after, remarks))
        return pairs

    def rerun(self, attempt: UpdateRun, *, everything: bool = False) -> UpdateRun:
        """Confirm both sides of each regression, since the old side's stored result may be stale too."""
        due = [pair for pair in attempt.pairs if (everything or pair.regressions) and not pair.new.refusal]
        again = self.compare([(pair.environment, pair.new) for pair in due], confirming=True)
        settled = {
            first.environment: replace(second, remarks=update.confirmed(first.remarks, second.remarks))
            for first, second in zip(due, again, strict=True)
        }
        return UpdateRun([settled.get(pair.environment, pair) for pair in attempt.pairs])

    def _old_side(self, environment: TargetEnvironment) -> LockedPins | None:
        if environment.base is None:
            return None
        # A range that moves is tried at its newest on both sides, since that is what each would install.
        ranges = {entry.name for entry in environment.base.entries if entry.specifier} - environment.base.exact.keys()
        fresh = ranges & _restated(environment.base, environment.head)
        return replace(
            locked_pins.resolve(self.prober, environment.template, environment.base, fresh=fresh), label="base"
        )

    def _results(self, side: LockedPins, old: LockedPins | None, confirming: bool) -> SideResults:
        if side.refusal:  # The user chose these pins, so their conflict is a finding.
            return SideResults(self.prober.engine.refused(side.cell, side.refusal, must_resolve=True).result)
        own, *older = self.prober.run_all([each.cell for each in (side, old) if each and not each.refusal], confirming)
        return SideResults(own.result, *(self.prober.read(own, writer, confirming) for writer in (own, *older)))

    def _untried(self, environment: TargetEnvironment, new: LockedPins, result: Result) -> Iterator[Remark]:
        """Doubts about changes between the files that never reached a cell, because something else was installed."""
        base, head = environment.base, new.file
        if base is None or new.refusal:
            return
        local = locked_pins.local_names(self.prober.engine, new.template)
        urls = [{(item.name, item.identity) for item in file.unindexed if not item.path} for file in (base, head)]
        moved = {name for name, _ in urls[0] ^ urls[1]} | _restated(base, head)
        causes = dict.fromkeys(moved & local, "a local package was run in its place")
        causes |= dict.fromkeys(environment.relabelled & new.lock.keys() - moved, "the index lacks the labelled build")
        for name, cause in sorted(causes.items()):
            message = f"the change to {name} was not tried: {cause}"
            yield Remark("doubt", result, None, WHOLE_CELL, "unsupported", message)


def _restated(base: PinFile, head: PinFile) -> set[str]:
    names = {entry.name for file in (base, head) for entry in file.entries}
    return {name for name in names if base.statements(name) != head.statements(name)}
