"""The sentences and conclusions that every format shares."""

from collections.abc import Sequence

from pinproof.base.errors import Exit
from pinproof.base.phrases import count, listing
from pinproof.judge.merge import absent
from pinproof.judge.regressions import CheckChange, by_kind
from pinproof.model.axes import by_target
from pinproof.model.results import (
    Drift,
    DriftStep,
    Result,
    Run,
    exit_code,
    failed_corners,
    is_finding,
    number_run,
    works,
)
from pinproof.report.grid import grids
from pinproof.report.marks import NOT_RUN, Mark, cell_mark, tally


class TargetSummary:
    def __init__(self, results: list[Result]) -> None:
        self.name, self.title, self.results = results[0].target, results[0].title, results
        self.grids = grids(results)


def legend(shown: Sequence[TargetSummary]) -> list[Mark]:
    """The marks that the grids use."""
    marks = list(tally(result for target in shown for result in target.results))
    tables = (grid for target in shown for grid in target.grids)
    gaps = any(len(grid.cells) < len(grid.rows) * len(grid.columns) for grid in tables)
    return [*marks, NOT_RUN] if gaps else marks


def verdict(run: Run) -> str:
    code = exit_code(run)
    if code == Exit.FINDING:
        cells = sum(map(is_finding, run.results))
        values = sum(not record.expected for record in run.drift)
        where = [count(number, noun) for number, noun in ((cells, "cell"), (values, "value")) if number]
        return f"Findings in {' and '.join(where)}"
    if code == Exit.COULD_NOT_TELL:
        return "Could not tell"
    return "Nothing unexpected in this part of the run" if absent(run) else "Nothing unexpected"


def against(changes: Sequence[CheckChange], name: str) -> str:
    numbers = ", ".join(f"{len(group):,} {kind}" for kind, group in by_kind(changes).items())
    return f"Against {name}: {numbers or 'no changes'}"


def counts(results: Sequence[Result]) -> str:
    marks = ", ".join(mark.counted(number) for mark, number in tally(results).items())
    return ": ".join(filter(None, [count(len(results), "cell"), marks]))


def checks_run(results: Sequence[Result]) -> str:
    return f"{count(sum(map(number_run, results)), 'check')} ran"


def gaps(run: Run) -> str:
    """A sentence that says which results the run lacks. It is empty if the run is complete."""
    lacking = len(absent(run))
    planned = f"no result for {lacking:,} of {count(len(run.planned), 'planned cell')}"
    if run.partial:
        return f"This run is partial{f', with {planned}' if lacking else ''}."
    return f"This is one part of a run, with {planned}." if lacking else ""


def drift_title(record: Drift) -> str:
    kind = record.kind if record.expected else f"unexpected {record.kind}"
    return f"{record.target}, {record.check}, {record.name}: {kind}"


def drift_step(step: DriftStep) -> str:
    """Describe a step as the end of a sentence, such as `changes by 1 with lib 1.9 to 1.10 (from 1 to 2)`."""
    moves = [f"{name} {old or 'absent'} to {new or 'absent'}" for name, (old, new) in step.changed.items()]
    size = "changes" if step.difference is None else f"changes by {step.difference:.3g}"
    cause = f"with {listing(moves, 8)}" if moves else f"from {step.before} to {step.after}"
    return f"{size} {cause}" + (f" ({step.values})" if step.values else "")


def status(result: Result) -> str:
    """The raw outcome, and how it was judged where that adds something."""
    mark = cell_mark(result)
    remarks = [mark.label] * (mark.key != result.outcome)
    if works(result) and (corners := failed_corners(result)):
        remarks.append(f"works, except {count(len(corners), 'corner')}")
    return result.outcome + (f" ({'; '.join(remarks)})" if remarks else "")


def notes(results: Sequence[Result]) -> list[str]:
    """Each note once, after the cell or the targets that it is about."""
    cells: dict[str, list[Result]] = {}
    for result in results:
        for note in result.notes:
            cells.setdefault(note, []).append(result)
    return [f"{_name_of(about)}: {note}" for note, about in cells.items()]


def _name_of(cells: Sequence[Result]) -> str:
    return cells[0].id if len(cells) == 1 else f"{listing([*by_target(cells)], 3)}, in {len(cells):,} cells"
