"""Groups everything but plain passes by what caused it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from pinproof.model.axes import DEVICE, Place, by_target, place_of, values_by_axis
from pinproof.model.results import WHOLE_CELL, Check, Issue, Result, checks_of
from pinproof.report.marks import MARKS, Mark, check_mark, urgency

# Fewer neighbouring versions than this read better as a list.
_SHORTEST_RANGE = 4
_MOST_REMARKS = 3


@dataclass(frozen=True)
class Case:
    """The checks of one cell that share a cause."""

    result: Result
    checks: list[Check]


@dataclass(frozen=True)
class Cause:
    mark: Mark
    # The signature, or else the reason.
    text: str
    cases: list[Case] = field(default_factory=list)
    # For each target, the versions that its cases span.
    spans: dict[str, str] = field(default_factory=dict)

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
        cases: dict[tuple[Mark, str], list[Case]] = {}
        for result in cells:
            for key, checks in _checks_by_cause(result).items():
                cases.setdefault(key, []).append(Case(result, checks))
        places = _places(cells)
        tested = {
            axis: {value: rank for rank, value in enumerate(values)}
            for axis, values in values_by_axis(places.values()).items()
        }
        for key, shared in cases.items():
            cause = found.setdefault(key, Cause(*key))
            cause.cases.extend(shared)
            cause.spans[target] = _span([case.result for case in shared], places, tested)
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


def _places(results: list[Result]) -> dict[int, Place]:
    """By each result's identity. A package that only some cells pin counts in the others too, as resolved."""
    pinned = {name for result in results for name in result.pins}
    return {
        id(result): {name: result.packages[name] for name in pinned & result.packages.keys()} | place_of(result)
        for result in results
    }


def _span(results: list[Result], places: dict[int, Place], tested: dict[str, dict[str, int]]) -> str:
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
    """A range never covers a tested version that is not among the values."""
    pieces = []
    for _, group in groupby(enumerate(values), key=lambda item: ranks[item[1]] - item[0]):
        run = [value for _, value in group]
        pieces += [f"{run[0]} to {run[-1]} ({len(run)} tested)"] if len(run) >= _SHORTEST_RANGE else run
    return ", ".join(pieces)
