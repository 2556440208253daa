"""Runs sets of pins and holds each against the old ones. No lock is run twice, except to confirm it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from pinproof.engine.session import Session
from pinproof.judge import update as comparison
from pinproof.judge.update import Kind, Remark, SideResults, Verdict
from pinproof.model.recorded import fold_values
from pinproof.model.results import WHOLE_CELL, Result
from pinproof.pinfiles.model import PinFile
from pinproof.plan.cells import Cell
from pinproof.search import locked_pins
from pinproof.search.algorithms.delta_debugging import VersionChange, difference
from pinproof.search.locked_pins import Side
from pinproof.search.probes import ProbeRunner
from pinproof.search.update.setups import Setup


@dataclass(frozen=True)
class Pair:
    """One setup under the old pins and under new ones."""

    setup: Setup
    old: Side | None
    new: Side
    before: SideResults | None
    after: SideResults
    remarks: Sequence[Remark]

    @cached_property
    def regressions(self) -> list[Remark]:
        return comparison.of_kind("regression", self.remarks)

    @property
    def changes(self) -> list[VersionChange]:
        """In what is installed; where a side has no lock, in what its file asks for."""
        if self.old is None:
            return []
        if self.old.refusal or self.new.refusal:
            return difference(self.old.file.exact, self.new.file.exact)
        return difference(self.old.lock, self.new.lock)


@dataclass(frozen=True)
class UpdateRun:
    """Every setup under one set of new pins."""

    pairs: Sequence[Pair]

    @property
    def verdict(self) -> Verdict:
        return comparison.verdict((r for pair in self.pairs for r in pair.remarks), (p.after for p in self.pairs))

    def of_kind(self, kind: Kind) -> list[Remark]:
        return comparison.of_kind(kind, (remark for pair in self.pairs for remark in pair.remarks))

    @property
    def changes(self) -> list[VersionChange]:
        return sorted({change for pair in self.pairs for change in pair.changes}, key=str)

    @property
    def results(self) -> list[Result]:
        seen = (each for pair in self.pairs for each in (pair.before, pair.after) if each)
        return list({result.id: result for each in seen for result in each.results}.values())


class Trial:
    def __init__(self, session: Session, setups: Sequence[Setup]) -> None:
        self.session = session
        self.runner = ProbeRunner(session)
        self.setups = setups
        self._cells: dict[object, Cell] = {}
        self._results: dict[tuple[str, bool], Result] = {}
        self._readings: dict[tuple[str, str, bool], Result | None] = {}
        self.old = {setup: self._old_side(setup) for setup in setups}

    def attempt(self, file: Callable[[Setup], PinFile], label: str = "") -> UpdateRun:
        return UpdateRun(
            self.pairs([(each, replace(self.side(each, file(each)), label=label)) for each in self.setups])
        )

    def side(self, setup: Setup, file: PinFile) -> Side:
        """A pin that was dropped or loosened no longer holds its package, so the old version is not kept."""
        fresh = _restated(setup.base, file) - file.exact.keys() if setup.base else set()
        return locked_pins.resolve(self.runner, setup.template, file, like=self.old[setup], fresh=fresh)

    def pairs(self, work: Sequence[tuple[Setup, Side]], *, confirming: bool = False) -> list[Pair]:
        every = [side for setup, new in work for side in (self.old[setup], new) if side and not side.refusal]
        due = {cell.id: cell for cell in map(self._cell, every) if (cell.id, confirming) not in self._results}
        for name, result in zip(due, self.session.run(list(due.values()), confirming=confirming), strict=True):
            self._results[name, confirming] = _with_earlier_values(result, self._results.get((name, False)))
        pairs = []
        for setup, new in work:
            old = self.old[setup]
            before = self._seen(old, None, confirming) if old else None
            after = self._seen(new, old, confirming)
            remarks = [*comparison.compare(before, after), *self._hidden(setup, new, after.own)]
            pairs.append(Pair(setup, old, new, before, after, remarks))
        return pairs

    def rerun(self, attempt: UpdateRun, *, everything: bool = False) -> UpdateRun:
        """Runs both sides of each regression again, afresh and isolated. The old side's result may be stale too."""
        due = [pair for pair in attempt.pairs if (everything or pair.regressions) and not pair.new.refusal]
        again = self.pairs([(pair.setup, pair.new) for pair in due], confirming=True)
        settled = {
            first.setup: replace(second, remarks=comparison.confirmed(first.remarks, second.remarks))
            for first, second in zip(due, again, strict=True)
        }
        return UpdateRun([settled.get(pair.setup, pair) for pair in attempt.pairs])

    def _old_side(self, setup: Setup) -> Side | None:
        if setup.base is None:
            return None
        # A range that moves is tried at its newest on both sides, since that is what each would install.
        ranges = {entry.name for entry in setup.base.entries if entry.specifier} - setup.base.exact.keys()
        fresh = ranges & _restated(setup.base, setup.head)
        return replace(locked_pins.resolve(self.runner, setup.template, setup.base, fresh=fresh), label="base")

    def _cell(self, side: Side) -> Cell:
        """The first cell that had this lock."""
        template = side.template
        key = template.id, template.requirements, frozenset(side.lock.items())
        return self._cells.setdefault(key, side.cell)

    def _seen(self, side: Side, old: Side | None, confirming: bool) -> SideResults:
        if side.refusal:
            unrun = self.session.describer.unrun(side.cell, None, side.refusal).result
            return SideResults(msgspec.structs.replace(unrun, expected=unrun.outcome == "unsupported"))
        cell = self._cell(side)
        return SideResults(
            self._results[cell.id, confirming],
            self._reading(cell, cell, confirming),
            self._reading(cell, self._cell(old), confirming) if old and not old.refusal else None,
        )

    def _reading(self, reader: Cell, writer: Cell, confirming: bool) -> Result | None:
        key = reader.id, writer.id, confirming
        if key not in self._readings:
            found = next(iter(self.session.read([reader], [writer], confirming=confirming)), None)
            self._readings[key] = found and _with_earlier_values(found, self._readings.get((*key[:2], False)))
        return self._readings[key]

    def _hidden(self, setup: Setup, new: Side, result: Result) -> Iterator[Remark]:
        """Changes between the files that the cells do not share, since something else stood in for them."""
        base, head = setup.base, new.file
        if base is None or new.refusal:
            return
        local = locked_pins.local_names(self.session, new.template)
        urls = [{(item.name, item.identity) for item in file.unindexed if not item.path} for file in (base, head)]
        moved = {name for name, _ in urls[0] ^ urls[1]} | _restated(base, head)
        causes = dict.fromkeys(moved & local, "a local package was run in its place")
        causes |= dict.fromkeys(setup.relabelled & new.lock.keys() - moved, "the index lacks the labelled build")
        for name, cause in sorted(causes.items()):
            yield Remark(
                "doubt", result, None, WHOLE_CELL, "unsupported", f"the change to {name} was not tried: {cause}"
            )


def _restated(base: PinFile, head: PinFile) -> set[str]:
    names = {entry.name for file in (base, head) for entry in file.entries}
    return {name for name in names if base.statements(name) != head.statements(name)}


def _with_earlier_values(result: Result, earlier: Result | None) -> Result:
    """A second run tells a value that drifted from one that is never the same."""
    if earlier is None:
        return result
    return msgspec.structs.replace(result, recorded=fold_values([result.recorded, earlier.recorded]))
