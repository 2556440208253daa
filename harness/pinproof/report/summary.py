"""The sentences and conclusions that every format shares."""

from collections.abc import Sequence
from dataclasses import dataclass

from pinproof.base.errors import Exit
from pinproof.judge.merge import absent
from pinproof.judge.regressions import CheckChange, by_kind
from pinproof.model.axes import DEVICES, values_by_axis, version_order
from pinproof.model.results import FAILURES, Drift, DriftStep, Result, Run, exit_code, failed_corners, is_finding, works
from pinproof.report.grid import grids
from pinproof.report.marks import NOT_RUN, Mark, cell_mark, share, tally


@dataclass(frozen=True)
class NewestPass:
    """The cell with the newest pins whose workflow passes, and a note on where those pins pass and where they fail."""

    result: Result
    pins: str
    note: str


class TargetSummary:
    def __init__(self, results: list[Result]) -> None:
        self.name, self.title, self.results = results[0].target, results[0].title, results
        self.grids = grids(results)
        self.newest = newest_passing(results)


def newest_passing(results: Sequence[Result]) -> NewestPass | None:
    """`results` must all belong to one target."""
    cells = _newest_first(results)
    best = next(filter(_is_usable, cells), None)
    if best is None:
        return None
    twins = [result for result in cells if result.pins == best.pins]
    passing = [result for result in twins if result.outcome == "pass"]
    cornered = [result for result in twins if result.outcome != "pass" and works(result)]
    sentences = []
    if passing:
        skipped = sum(check.outcome == "unsupported" for check in passing[0].checks)
        remark = f", with {count(skipped, 'check')} skipped" if skipped else ""
        sentences.append(f"Passes on {_settings(passing)}{remark}.")
    if cornered:
        sentences.append(f"Works on {_settings(cornered)}, except {_corners(cornered)}.")
    if failing := [result for result in twins if result.outcome in FAILURES and not works(result)]:
        sentences.append(f"Fails on {_settings(failing)}.")
    pins = " ".join(f"{name}=={version}" for name, version in sorted(best.pins.items()))
    return NewestPass(best, pins, " ".join(sentences))


def _is_usable(result: Result) -> bool:
    return result.outcome == "pass" or works(result)


def _corners(results: Sequence[Result]) -> str:
    names = (check.name.rpartition("::")[2] for result in results for check in failed_corners(result))
    return listing(list(dict.fromkeys(names)), 5)


def none_passes(results: Sequence[Result]) -> str:
    """The sentence that takes the place of the newest pins when no cell passes."""
    partly = list(filter(share, _newest_first(results)))
    if not partly:
        return "No cell passes."
    closest = min(partly, key=lambda result: sum(check.outcome in FAILURES for check in result.checks))
    pins = ", ".join(f"{name} {version}" for name, version in sorted(closest.pins.items()))
    return f"No cell passes every check. The closest passes {share(closest)}" + (f": {pins}." if pins else ".")


def _newest_first(results: Sequence[Result]) -> list[Result]:
    """Sort the cells, without the readings. The package with the most versions tested decides first."""
    cells = [result for result in results if result.writer is None]
    values = values_by_axis(result.pins for result in cells)
    packages = sorted(values, key=lambda name: -len(values[name]))

    def recency(result: Result) -> tuple[object, ...]:
        versions = [version_order(result.pins.get(name) or result.packages.get(name, "")) for name in packages]
        return versions, len(result.pins), version_order(result.python), result.device != "simulated"

    return sorted(cells, key=recency, reverse=True)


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


def against(changes: Sequence[CheckChange]) -> str:
    numbers = ", ".join(f"{len(group):,} {kind}" for kind, group in by_kind(changes).items())
    return f"Against the baseline: {numbers or 'no changes'}"


def counts(results: Sequence[Result]) -> str:
    marks = ", ".join(mark.counted(number) for mark, number in tally(results).items())
    return ": ".join(filter(None, [count(len(results), "cell"), marks]))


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


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def status(result: Result) -> str:
    """The raw outcome, and how it was judged where that adds something."""
    mark = cell_mark(result)
    remarks = [mark.label] * (mark.key != result.outcome)
    if works(result) and (corners := failed_corners(result)):
        remarks.append(f"works, except {count(len(corners), 'corner')}")
    return result.outcome + (f" ({'; '.join(remarks)})" if remarks else "")


def _settings(results: list[Result]) -> str:
    pythons = sorted({result.python for result in results}, key=version_order)
    devices = {python: sorted({DEVICES[r.device] for r in results if r.python == python}) for python in pythons}
    return ", ".join(f"Python {python} ({', '.join(names)})" for python, names in devices.items())


def notes(results: Sequence[Result]) -> list[str]:
    """Each note once, after the target or the cell that it is about."""
    cells: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        for note in result.notes:
            cells.setdefault((result.target, note), []).append(result)
    return [
        f"{about[0].id if len(about) == 1 else f'{target}, in {len(about):,} cells'}: {note}"
        for (target, note), about in cells.items()
    ]
