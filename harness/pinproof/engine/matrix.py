"""A whole run: the cells, then each reader over each writer's files, then the repeats that confirm drift."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from pinproof.base import limits
from pinproof.base.terminal import say
from pinproof.engine.assemble import Finished
from pinproof.engine.session import Interrupted, Session
from pinproof.judge import drift, known_issues
from pinproof.model.not_run import NotRun
from pinproof.model.recorded import fold_values
from pinproof.model.results import SCHEMA, Result, Run
from pinproof.plan.cells import Cell, Selection
from pinproof.run.job import Job
from pinproof.run.saved_files import reading_id


def run(session: Session, selection: Selection, created: str) -> Run:
    matrix = _Matrix(session, selection)
    partial = False
    try:
        matrix.run()
    except KeyboardInterrupt:
        partial = True
    results = list(matrix.results.values())
    planned = list(dict.fromkeys([*selection.planned, *matrix.promised]))
    return Run(
        schema=SCHEMA, results=results, created=created, partial=partial, planned=planned, drift=drift.compare(results)
    )


class _Matrix:
    def __init__(self, session: Session, selection: Selection) -> None:
        self._session = session
        self._selection = selection
        self._cells: dict[str, Finished] = {}
        self._jobs: dict[str, Job] = {}
        self.results: dict[str, Result] = {}
        # The readings that are due. They are known only once the cells have run.
        self.promised: list[str] = []

    def run(self) -> None:
        selection = self._selection
        try:
            own = self._session.finish_cells(selection.cells)
        except Interrupted as interruption:
            self._keep(interruption.finished)
            self._promise(interruption.finished)
            raise
        self._promise(own)
        self._keep(own)
        self._cells = {each.cell.id: each for each in own}
        work = [*self._grid(own), *self._chosen_readings()]
        self.promised = [each.id if isinstance(each, Job) else each.result.id for each in work]
        if work:
            say("Reading each cell's files in the others:")
        try:
            self._keep(self._session.finish(work))
        except Interrupted as interruption:
            self._keep(interruption.finished)
            raise
        self._confirm()

    def _keep(self, finished: Sequence[Finished]) -> None:
        self.results |= {each.result.id: each.result for each in finished}
        self._jobs |= {each.result.id: each.job for each in finished if each.job}

    def _promise(self, own: Sequence[Finished]) -> None:
        """Until the writers are known, any cell may be one. Else an interrupted shard could merge as a whole one."""
        readers, writers = [each.cell for each in own if each.notes.readers], self._selection.writers
        due = (reading_id(reader, cell) for reader in readers for cell in writers if cell.target is reader.target)
        self.promised = list(itertools.islice(due, limits.CELLS.value()))

    def _grid(self, own: Sequence[Finished]) -> list[Job | Finished]:
        """Shards do not talk to each other, so each runs for itself the writers that belong to the others."""
        readers = [each for each in own if each.notes.readers]
        targets = {each.cell.target.name for each in readers}
        writers = [cell for cell in self._selection.writers if cell.target.name in targets]
        return self._session.readings(readers, self._borrowed(writers))

    def _chosen_readings(self) -> list[Job | Finished]:
        work: list[Job | Finished] = []
        ends = self._borrowed([cell for pair in self._selection.readings for cell in pair])
        for reader, writer in zip(ends[::2], ends[1::2], strict=True):
            lacking = writer if reader.notes.readers else reader
            role = "no files for it" if reader.notes.readers else "no check that reads"
            said = lacking.result.signature or lacking.result.reason or lacking.result.outcome
            why = NotRun("error", f"nothing was read, since {lacking.cell.id} has {role} ({said})")
            unrun = self._session.describer.unrun(reader.cell, reader.job, why, writer.cell)
            work += self._session.readings([reader], [writer]) or [unrun]
        return work

    def _borrowed(self, cells: Sequence[Cell]) -> list[Finished]:
        """Runs those that have not run, and keeps them out of the results."""
        if due := {cell.id: cell for cell in cells if cell.id not in self._cells}:
            say("Running the cells that the readings need:")
        for each in self._session.finish_cells(list(due.values())):
            # Where its result is reported it may have been in time, and its readings must not vanish unseen.
            result = replace(each.result, outcome="error") if each.result.outcome == "timeout" else each.result
            self._cells[each.cell.id] = dataclasses.replace(each, result=result)
        return [self._cells[cell.id] for cell in cells]

    def _confirm(self) -> None:
        """A shard cannot know which of its values differ from another shard's, so it repeats them all."""
        in_doubt = (
            self.results.keys() if self._selection.is_shard else drift.in_doubt(drift.compare(self.results.values()))
        )
        due = [
            dataclasses.replace(self._jobs[name], again=True)
            for name, result in self.results.items()
            if name in in_doubt and any(value.runs == 1 for value in result.recorded)
        ]
        if due:
            say("Running cells again, to tell drift from chance:")
        for again in self._session.finish(due):
            first = self.results[again.result.id]
            if again.result.device == first.device:
                values = fold_values([first.recorded, again.result.recorded])
                self.results[first.id] = replace(known_issues.with_rerun(first, again.result), recorded=values)
