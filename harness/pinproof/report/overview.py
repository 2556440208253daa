"""What the formats draw from a run, worked out once for all of them."""

from dataclasses import dataclass
from functools import cached_property

from pinproof.base.errors import Exit
from pinproof.base.phrases import count, listing
from pinproof.judge.regressions import CheckChange, compare, still_failing
from pinproof.model.axes import by_target
from pinproof.model.results import DEVICE_UNUSED, Run, exit_code, number_run
from pinproof.report import summary
from pinproof.report.advice import Advice, Adviser
from pinproof.report.causes import SharedCause, causes


@dataclass(frozen=True)
class Overview:
    run: Run
    baseline: Run | None = None
    # Where the baseline was read from, as the user knows it.
    baseline_path: str = ""

    @cached_property
    def targets(self) -> list[summary.TargetSummary]:
        return [summary.TargetSummary(results) for results in by_target(self.run.results).values()]

    @cached_property
    def advice(self) -> dict[str, list[Advice]]:
        adviser = Adviser(self.run.results)
        return {target.name: adviser.on(target.results) for target in self.targets}

    @cached_property
    def causes(self) -> list[SharedCause]:
        return causes(self.run.results)

    @cached_property
    def changes(self) -> list[CheckChange]:
        return compare(self.baseline, self.run) if self.baseline else []

    @cached_property
    def has_run_checks(self) -> bool:
        return any(map(number_run, self.run.results))

    @cached_property
    def regressed(self) -> set[str]:
        """The ids of the cells that have a regression."""
        return {change.result.id for change in self.changes if change.is_regression}

    @property
    def baseline_name(self) -> str:
        created = self.baseline.created if self.baseline else ""
        return (self.baseline_path or "the baseline") + (f" (the run of {created})" if created else "")

    @cached_property
    def set_aside(self) -> str | None:
        """A sentence on the failures that the baseline has too."""
        names = still_failing(self.baseline, self.run) if self.baseline else []
        return f"Set aside, since they fail in the baseline too: {listing(names, 10)}." if names else None

    @property
    def verdict(self) -> str:
        """The headline. Regressions lead it, because a failure can be one although a known issue expects it."""
        own = summary.verdict(self.run)
        if not (regressions := sum(change.is_regression for change in self.changes)):
            return own
        said = f"{count(regressions, 'regression')} against {self.baseline_path or 'the baseline'}"
        return said if exit_code(self.run) == Exit.OK else f"{said}; {own[0].lower()}{own[1:]}"

    @property
    def notes(self) -> list[str]:
        """What a reader must know to read these grids."""
        notes = []
        labels = (label for target in self.targets for grid in target.grids for label in (*grid.rows, *grid.columns))
        if any(value.startswith("(") for label in labels for value in label):
            notes.append("A version in brackets was not pinned: the resolver chose it.")
        if any(grid.longest_share for target in self.targets for grid in target.grids):
            notes.append("A fraction is the checks that pass, of those that ran.")
        if any(result.device == "simulated" for result in self.run.results):
            notes.append("Simulated CUDA runs on the CPU and checks only which device each tensor is on.")
        if unused := [result.id for result in self.run.results if DEVICE_UNUSED in result.notes]:
            notes.append(f"Nothing ran on the simulated GPU in {listing(unused, 3)}.")
        return notes
