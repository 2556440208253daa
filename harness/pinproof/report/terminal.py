"""A run's report on standard output: the answer, the grids and the findings. `--verbose` adds the rest."""

import os
from collections.abc import Iterator
from pathlib import Path

from pinproof.base.phrases import listing
from pinproof.base.terminal import terminal_line
from pinproof.judge import regressions
from pinproof.model.axes import by_target, cell_name
from pinproof.model.results import WHOLE_CELL, Run
from pinproof.report import escape, summary
from pinproof.report.causes import SharedCause
from pinproof.report.overview import Overview

# Text, and its style on a terminal.
StyledLine = tuple[str, str]

BLANK = ("", "")
_MOST_LISTED = 10
_LONGEST_TEXT = 1000


def show(view: Overview, folder: Path | None, verbose: bool = False) -> None:
    """`folder` holds the logs and the reports, if any were written."""
    from pinproof.report import console  # Importing rich takes time, and --json does without it.

    run = view.run
    pressing = [cause for cause in view.causes if _is_pressing(cause, view)]
    foreseen = [cause for cause in view.causes if not _is_pressing(cause, view)]
    above = [styled(0, f"{view.verdict}.", "heading")]
    if verbose:
        above += [BLANK, *_cells(run), *(line for cause in foreseen for line in _cause(cause, folder, verbose))]
    below = [line for cause in pressing for line in _cause(cause, folder, verbose)]
    below += [*_drift(run, verbose), *_notes(run), *(_changes(view, verbose) if view.baseline else [])]
    below += [*([styled(1, view.set_aside)] if view.set_aside and verbose else []), BLANK]
    if foreseen and not verbose:
        below.append(styled(0, "--verbose lists the known issues and what did not run, as the page does.", "quiet"))
    console.show(view, [*below, *_closing(view, folder)], above)


def _is_pressing(cause: SharedCause, view: Overview) -> bool:
    """If no check ran at all, the reason for that is the answer."""
    return cause.mark.finding or cause.mark.key == "error" or not view.has_run_checks


def _cells(run: Run) -> Iterator[StyledLine]:
    results = [result for cells in by_target(run.results).values() for result in cells]
    statuses = [summary.status(result) for result in results]
    width = max(map(len, statuses), default=0)
    for status, result in zip(statuses, results, strict=True):
        yield styled(0, f"{status:{width}}  {cell_name(result)}: {summary.checks_run([result])}")


def _cause(cause: SharedCause, folder: Path | None, verbose: bool) -> Iterator[StyledLine]:
    """One cell stands for all that share the cause, unless `verbose` is set."""
    yield BLANK
    yield styled(0, f"{cause.heading}: {escape.shorten(cause.text, _LONGEST_TEXT)}", cause.mark.tone)
    facts = [f"at {listing(cause.places, 3)}"] if cause.places else []
    facts += [*cause.remarks, *(f"{issue.label}: {issue.url}  {issue.note}" for issue in cause.issues)]
    facts += [f"{target}: {span}" for target, span in cause.spans.items() if span and cause.cases[1:]][:_MOST_LISTED]
    yield from (styled(1, escape.shorten(fact, _LONGEST_TEXT)) for fact in (*facts, *cause.suspects))
    for case in (listed := cause.cases if verbose else cause.cases[:1]):
        names = [check.name for check in case.checks if check.name != WHOLE_CELL]
        yield styled(1, cell_name(case.result) + (f": {listing(names, 3)}" if names else ""))
        if (cause.is_failure or cause.mark.key == "error") and folder and case.result.log:
            yield styled(2, f"log: {near(folder / case.result.log)}", "quiet")
        if cause.is_failure:
            yield styled(2, f"reproduce: {case.result.reproduce}", "quiet")
    yield from _more(len(cause.cases) - len(listed))


def _drift(run: Run, verbose: bool) -> Iterator[StyledLine]:
    for record in run.drift:
        if record.kind != "stable" or not record.expected:
            yield BLANK
            yield styled(0, f"Value of {summary.drift_title(record)}", "known" if record.expected else "bad")
            steps = record.steps if verbose else record.steps[:_MOST_LISTED]
            yield from (styled(1, summary.drift_step(step)) for step in steps)
            yield from _more(len(record.steps) - len(steps))


def _notes(run: Run) -> Iterator[StyledLine]:
    notes = summary.notes(run.results)
    yield from [BLANK] if notes else []
    yield from (styled(0, f"Note: {escape.shorten(note, _LONGEST_TEXT)}", "odd") for note in notes[:_MOST_LISTED])
    yield from _more(len(notes[_MOST_LISTED:]))


def _changes(view: Overview, verbose: bool) -> Iterator[StyledLine]:
    yield BLANK
    yield styled(0, summary.against(view.changes, view.baseline_name), "heading")
    for kind, group in regressions.by_kind(view.changes).items():
        is_regression = group[0].is_regression
        for change in (listed := group if verbose else group[:_MOST_LISTED] if is_regression else []):
            where = " ".join(filter(None, [cell_name(change.result), change.check]))
            text = f"{kind}: {where}: {escape.shorten(change.summary, _LONGEST_TEXT)}"
            yield styled(1, text, "bad" if is_regression else "")
        yield from _more(len(group) - len(listed) if listed else 0)


def _closing(view: Overview, folder: Path | None) -> Iterator[StyledLine]:
    """The answer is said again, since the first line may have left the screen."""
    run = view.run
    if folder:
        yield styled(0, report_line(folder))
    cached = sum(result.cached for result in run.results)
    counts = f"{summary.counts(run.results)}; {summary.checks_run(run.results)}; {cached:,} from the cache."
    yield styled(0, f"{counts} {view.verdict}. {summary.gaps(run)}", "heading")


def _more(left_out: int) -> list[StyledLine]:
    return [styled(1, f"and {left_out:,} more", "quiet")] if left_out else []


def styled(depth: int, text: str, style: str = "") -> StyledLine:
    return "  " * depth + terminal_line(text), style


def report_line(folder: Path) -> str:
    return f"Report: {near(folder / 'report.html')}"


def near(path: Path) -> Path:
    """The path from the working folder, if it lies inside that."""
    absolute = Path(os.path.abspath(path))
    return absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else path
