"""Joins the shards of a run, or several runs, into one document."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pinproof.results import SCHEMA, Result, Run, is_finding, is_inconclusive


@dataclass(frozen=True)
class Merged:
    # Partial if anything is missing, so that the document never passes as complete later.
    run: Run
    # Planned cells that no document of their own plan holds.
    missing: list[str]


def merge(runs: Sequence[Run]) -> Merged:
    """Of two results for one cell the later document's wins, unless it could tell less."""
    results: dict[str, Result] = {}
    for run in runs:
        for result in run.results:
            if result.id not in results or _evidence(result) >= _evidence(results[result.id]):
                results[result.id] = result
    missing = _missing(runs)
    # Values that were compared over other cells say something else, so both records stay.
    drift = {
        (record.target, record.check, record.name, frozenset(point.cell for point in record.points)): record
        for run in runs
        for record in run.drift
    }
    merged = Run(
        schema=SCHEMA,
        results=list(results.values()),
        created=max((run.created for run in runs), default=""),
        # An interrupted run can be made whole only if it says what it lacks.
        partial=bool(missing) or any(run.partial and not absent(run) for run in runs),
        planned=list(dict.fromkeys(cell for run in runs for cell in run.planned)),
        drift=list(drift.values()),
    )
    return Merged(merged, missing)


def absent(run: Run) -> list[str]:
    """The planned cells of which the document has no result."""
    present = {result.id for result in run.results}
    return [cell for cell in run.planned if cell not in present]


def _missing(runs: Sequence[Run]) -> list[str]:
    """Shards fill each other's gaps only if they planned the same cells under the same profile."""
    plans: dict[frozenset[str], dict[frozenset[str], set[str]]] = {}
    for run in runs:
        by_profile = plans.setdefault(frozenset(run.planned), {})
        if run.results:
            profiles = frozenset(result.profile for result in run.results)
            by_profile.setdefault(profiles, set()).update(result.id for result in run.results)
    missing: set[str] = set()
    for plan, by_profile in plans.items():
        for present in by_profile.values() or [set()]:
            missing |= plan - present
    return sorted(missing)


def _evidence(result: Result) -> int:
    if is_finding(result) or not is_inconclusive(result):
        return 2
    return 0 if result.outcome == "error" else 1
