"""Chooses the cells to advise for each target and device, and gathers what is known against their versions."""

import contextlib
import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pinproof.base.errors import InputError
from pinproof.judge.doctor.conflicts import ForbiddenPin
from pinproof.judge.doctor.diagnosis import Diagnosis
from pinproof.judge.doctor.knowledge import knowledge
from pinproof.judge.doctor.problems import Known, Problem
from pinproof.judge.doctor.subjects import Subject
from pinproof.model.axes import DEVICES, values_by_axis, version_order
from pinproof.model.check_names import file_of
from pinproof.model.results import FAILURES, Check, Result, works
from pinproof.model.sightings import Requires
from pinproof.report.marks import share


@dataclass(frozen=True)
class Offer:
    """A cell whose workflow passed, as something to install."""

    result: Result
    # The few versions by which a reader tells one offer from another.
    versions: Mapping[str, str]
    # What `doctor` says of the cell's lock, or else why it could not be asked.
    problems: Sequence[Problem] = ()
    conflicts: Sequence[ForbiddenPin] = ()
    obstacle: str = ""
    # The run's other cells with these versions, each with the failed checks that nothing above accounts for.
    failing_cells: Sequence[tuple[Result, Sequence[Check]]] = ()
    # The checks of a better offer that this cell neither ran nor reported as skipped.
    absent: Sequence[Check] = ()


@dataclass(frozen=True)
class Advice:
    # The cell that passed the most of the workflow, and then the newest that works, if that is another.
    offers: Sequence[Offer]
    # The first offer's cell. If none works, it is the cell that came closest.
    result: Result


class Adviser:
    def __init__(self, results: Sequence[Result]) -> None:
        self._failing = [result for result in results if result.outcome in FAILURES]
        # An offer names every package that any cell pins, even where its own cell left that to the resolver.
        self._watched = {name for result in results for name in result.pins}

    def on(self, results: Sequence[Result]) -> list[Advice]:
        """The advice for each device. `results` must all belong to one target."""
        cells = _newest_first(results)
        by_device = ([result for result in cells if result.device == device] for device in DEVICES)
        return [self._advice(group) for group in by_device if group]

    def _advice(self, cells: Sequence[Result]) -> Advice:
        working = [result for result in cells if result.outcome == "pass" or works(result)]
        if not working:
            partly = list(filter(share, cells)) or cells[:1]
            return Advice((), min(partly, key=lambda result: len(_failed(result))))
        best, newest = max(working, key=lambda result: len(_workflow(result))), working[0]
        if newest is best:
            return Advice([self._offer(best)], best)
        reported = {check.name for check in newest.checks}
        absent = [check for check in _workflow(best) if not reported & {check.name, file_of(check.name)}]
        return Advice([self._offer(best), replace(self._offer(newest), absent=absent)], best)

    def _offer(self, result: Result) -> Offer:
        versions = result.pins | {name: result.packages[name] for name in self._watched & result.packages.keys()}
        offer = Offer(result, dict(sorted(versions.items())))
        try:
            diagnosis = Diagnosis(*self._knowledge, result.packages, result.python)
            offer = replace(offer, problems=diagnosis.problems, conflicts=diagnosis.conflicts)
        except InputError as problem:  # A faulty manifest of another target must not cost this run its reports.
            offer = replace(offer, obstacle=str(problem))
        return replace(offer, failing_cells=list(self._failing_cells(offer)))

    @cached_property
    def _knowledge(self) -> tuple[Sequence[Subject], Requires]:
        # Reading the project's targets again would repeat their warnings, also for those that did not run.
        with contextlib.redirect_stderr(io.StringIO()):
            return knowledge([])

    def _failing_cells(self, offer: Offer) -> Iterator[tuple[Result, list[Check]]]:
        offered, versions = offer.result, offer.versions
        told = {each.issue.shown for each in offer.problems if isinstance(each, Known)}
        for other in self._failing:
            is_own = other.target == offered.target
            # Another target's failure applies only if the offer names every package that it pins.
            is_covered = other.pins and other.pins.keys() <= versions.keys() and other.device == offered.device
            if other is offered or not (is_own or is_covered):
                continue
            if all(other.packages.get(name, version) == version for name, version in versions.items()):
                failed_here = {check.name for check in _failed(offered)} if is_own else set()
                checks = [check for check in _failed(other, failed_here) if check.issue not in told]
                if checks or not other.checks:
                    yield other, checks


def _workflow(result: Result) -> list[Check]:
    """The checks of the main workflow that passed."""
    return [check for check in result.checks if check.outcome == "pass" and not check.corner]


def _failed(result: Result, but_for: Collection[str] = ()) -> list[Check]:
    return [check for check in result.checks if check.outcome in FAILURES and check.name not in but_for]


def _newest_first(results: Sequence[Result]) -> list[Result]:
    """Sort by the package with the most tested versions first. Cells that read saved files are left out."""
    cells = [result for result in results if result.writer is None]
    values = values_by_axis(result.pins for result in cells)
    packages = sorted(values, key=lambda name: -len(values[name]))

    def recency(result: Result) -> tuple[object, ...]:
        versions = [version_order(result.pins.get(name) or result.packages.get(name, "")) for name in packages]
        return versions, len(result.pins), version_order(result.python)

    return sorted(cells, key=recency, reverse=True)
