"""The report on standard output."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from pinproof.base.terminal import for_terminal, terminal_line
from pinproof.judge import regressions
from pinproof.model.axes import by_target, cell_name
from pinproof.model.results import WHOLE_CELL, Run
from pinproof.report import escape, summary
from pinproof.report.causes import Cause
from pinproof.report.view import View

# Text, and its style on a terminal.
StyledLine = tuple[str, str]

_BLANK = ("", "")
_MOST_LISTED = 10
_LONGEST_TEXT = 1000


def show(run: Run, folder: Path | None, baseline: Run | None) -> None:
    """`folder` holds the logs and the reports, if any were written."""
    view = View(run, baseline)
    pressing: list[StyledLine] = []
    foreseen: list[StyledLine] = []
    for cause in view.causes:
        (pressing if cause.mark.finding or cause.mark.key == "error" else foreseen).extend(_cause(cause, folder))
    ending = [*_drift(run), *_notes(run), *(_changes(view.changes) if baseline else [])]
    ending += [*([_line(1, view.set_aside)] if view.set_aside else []), *_closing(view, folder)]
    if sys.stdout.isatty():
        # Importing rich is slow, so do it only for a terminal.
        from pinproof.report import console

        # Expected failures go first, so that the grids and the findings are still on the screen at the end.
        console.show(view, [*pressing, *ending], above=foreseen)
    else:
        lines = [*_cells(run), *pressing, *foreseen, *ending]
        print("\n".join(for_terminal(line) for line, _ in lines), flush=True)


def _cells(run: Run) -> Iterator[StyledLine]:
    results = [result for cells in by_target(run.results).values() for result in cells]
    statuses = [summary.status(result) for result in results]
    width = max(map(len, statuses), default=0)
    for status, result in zip(statuses, results, strict=True):
        yield _line(0, f"{status:{width}}  {cell_name(result)}")


def _cause(cause: Cause, folder: Path | None) -> Iterator[StyledLine]:
    yield _BLANK
    yield _line(0, f"{cause.heading}: {escape.shorten(cause.text, _LONGEST_TEXT)}", cause.mark.tone)
    yield from (_line(1, escape.shorten(remark, _LONGEST_TEXT)) for remark in cause.remarks)
    for issue in cause.issues:
        yield _line(1, f"{issue.label}: {issue.url}  {issue.note}")
    in_full = cause.is_failure or cause.mark.key == "error"
    for case in (listed := cause.cases if in_full else cause.cases[:_MOST_LISTED]):
        names = [check.name for check in case.checks if check.name != WHOLE_CELL]
        yield _line(1, cell_name(case.result) + (f": {summary.listing(names, 3)}" if names else ""))
        if in_full and folder and case.result.log:
            yield _line(2, f"log: {_near(folder / case.result.log)}", "quiet")
        if cause.is_failure:
            yield _line(2, f"reproduce: {case.result.reproduce}", "quiet")
    yield from _more(len(cause.cases) - len(listed))


def _drift(run: Run) -> Iterator[StyledLine]:
    for record in run.drift:
        if record.kind != "stable" or not record.expected:
            yield _BLANK
            yield _line(0, f"Value of {summary.drift_title(record)}", "known" if record.expected else "bad")
            yield from (_line(1, summary.drift_step(step)) for step in record.steps)


def _notes(run: Run) -> Iterator[StyledLine]:
    notes = summary.notes(run.results)
    yield from [_BLANK] if notes else []
    yield from (_line(0, f"Note: {escape.shorten(note, _LONGEST_TEXT)}", "odd") for note in notes[:_MOST_LISTED])
    yield from _more(len(notes[_MOST_LISTED:]))


def _changes(changed: Sequence[regressions.CheckChange]) -> Iterator[StyledLine]:
    yield _BLANK
    yield _line(0, summary.against(changed), "heading")
    for kind, group in regressions.by_kind(changed).items():
        in_full = group[0].is_regression
        for change in (listed := group if in_full else group[:_MOST_LISTED]):
            where = " ".join(filter(None, [cell_name(change.result), change.check]))
            text = f"{kind}: {where}: {escape.shorten(change.summary, _LONGEST_TEXT)}"
            yield _line(1, text, "bad" if in_full else "")
        yield from _more(len(group) - len(listed))


def _closing(view: View, folder: Path | None) -> Iterator[StyledLine]:
    run = view.run
    yield _BLANK
    if folder:
        yield _line(0, f"Report: {_near(folder / 'report.html')}")
    cached = sum(result.cached for result in run.results)
    counts = f"{summary.counts(run.results)}; {cached:,} from the cache."
    yield _line(0, f"{counts} {view.verdict}. {summary.gaps(run)}", "heading")


def _more(left_out: int) -> list[StyledLine]:
    return [_line(1, f"and {left_out:,} more", "quiet")] if left_out else []


def _line(depth: int, text: str, style: str = "") -> StyledLine:
    return "  " * depth + terminal_line(text), style


def _near(path: Path) -> Path:
    """The path from the working folder, if it lies inside that."""
    absolute = Path(os.path.abspath(path))
    return absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else path
