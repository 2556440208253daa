"""Groups all checks that did not simply pass by their signature or reason."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from pinproof.model.axes import DEVICE, Coordinates, by_target, place_of, values_by_axis
from pinproof.model.results import WHOLE_CELL, Check, Issue, Result, checks_of
from pinproof.report.marks import MARKS, Mark, check_mark, urgency
from pinproof.report.summary import count

# Fewer neighbouring versions than this read better as a list.
_SHORTEST_RANGE = 4
_MOST_REMARKS = 3


@dataclass(frozen=True)
class AffectedCell:
    """The checks of one cell that share a cause."""

    result: Result
    checks: list[Check]


@dataclass(frozen=True)
class Cause:
    mark: Mark
    # The signature, or else the reason.
    text: str
    cases: list[AffectedCell] = field(default_factory=list)
    # For each target, the versions that its cases span.
    spans: dict[str, str] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        return f"{self.mark.label.capitalize()} in {count(len(self.cases), 'cell')}"

    @property
    def issues(self) -> list[Issue]:
        return list(dict.fromkeys(check.issue for case in self.cases for check in case.checks if check.issue))

    @property
    def checks(self) -> list[str]:
        names = dict.fromkeys(check.name for case in self.cases for check in case.checks)
        return [name for name in names if name != WHOLE_CELL]

    @property
    def remarks(self) -> list[str]:
        """The first few reasons that add to the signature, such as how repeats came out."""
        reasons = dict.fromkeys(check.reason for case in self.cases for check in case.checks)
        return [reason for reason in reasons if reason and reason not in self.text][:_MOST_REMARKS]

    @property
    def is_failure(self) -> bool:
        """Whether there is something to reproduce, as opposed to a reason why nothing ran."""
        return self.mark.finding or self.mark is MARKS["known"]


def causes(results: Sequence[Result]) -> list[Cause]:
    """Findings first, then by target, then the cause with the most cells."""
    found: dict[tuple[Mark, str], Cause] = {}
    for target, cells in by_target(results).items():
        affected: dict[tuple[Mark, str], list[Result]] = {}
        for result in cells:
            for key, checks in _checks_by_cause(result).items():
                found.setdefault(key, Cause(*key)).cases.append(AffectedCell(result, checks))
                affected.setdefault(key, []).append(result)
        places = _places(cells)
        tested = {axis: {v: n for n, v in enumerate(each)} for axis, each in values_by_axis(places.values()).items()}
        for key, shared in affected.items():
            found[key].spans[target] = _span(shared, places, tested)
    return sorted(
        found.values(), key=lambda cause: (urgency(cause.mark), min(cause.spans), -len(cause.cases), cause.text)
    )


def _checks_by_cause(result: Result) -> dict[tuple[Mark, str], list[Check]]:
    grouped: dict[tuple[Mark, str], list[Check]] = {}
    for check in checks_of(result):
        mark = check_mark(check)
        if mark is not MARKS["pass"]:
            text = check.signature or check.reason or f"{check.name}: {mark.label}"
            grouped.setdefault((mark, text), []).append(check)
    return grouped


def _places(results: list[Result]) -> dict[int, Coordinates]:
    """Map `id(result)` to its coordinates. Where a cell leaves unpinned what others pin, use the resolved version."""
    pinned = {name for result in results for name in result.pins}
    return {
        id(result): {name: result.packages[name] for name in pinned & result.packages.keys()} | place_of(result)
        for result in results
    }


def _span(results: list[Result], places: dict[int, Coordinates], tested: dict[str, dict[str, int]]) -> str:
    parts = []
    for axis, values in values_by_axis(places[id(result)] for result in results).items():
        if axis == DEVICE:
            if values != ["CPU"] or len(tested[axis]) > 1:
                parts.append(", ".join(values))
        elif not axis[:1].isupper() or len(tested[axis]) > 1:
            parts.append(f"{axis} {_ranges(values, tested[axis])}")
    writers = values_by_axis(result.writer or {} for result in results)
    parts += [f"writer's {name} {', '.join(values)}" for name, values in writers.items()]
    return "; ".join(parts)


def _ranges(values: list[str], ranks: dict[str, int]) -> str:
    """Write consecutive tested versions as a range. A tested version that is not in `values` ends the range."""
    pieces = []
    for _, group in groupby(enumerate(values), key=lambda item: ranks[item[1]] - item[0]):
        run = [value for _, value in group]
        pieces += [f"{run[0]} to {run[-1]} ({len(run)} tested)"] if len(run) >= _SHORTEST_RANGE else run
    return ", ".join(pieces)
