"""What the formats draw from a run, worked out once for all of them."""

from dataclasses import dataclass
from functools import cached_property

from pinproof.judge.regressions import CheckChange, compare, still_failing
from pinproof.model.axes import by_target
from pinproof.model.results import Run
from pinproof.report import summary
from pinproof.report.causes import Cause, causes
from pinproof.report.marks import share


@dataclass(frozen=True)
class View:
    run: Run
    baseline: Run | None = None

    @cached_property
    def targets(self) -> list[summary.TargetSummary]:
        return [summary.TargetSummary(results) for results in by_target(self.run.results).values()]

    @cached_property
    def causes(self) -> list[Cause]:
        return causes(self.run.results)

    @cached_property
    def changes(self) -> list[CheckChange]:
        return compare(self.baseline, self.run) if self.baseline else []

    @cached_property
    def set_aside(self) -> str | None:
        """A sentence on the failures that the baseline has too."""
        names = still_failing(self.baseline, self.run) if self.baseline else []
        return f"Set aside, since they fail in the baseline too: {summary.listing(names, 10)}." if names else None

    @property
    def verdict(self) -> str:
        """The headline. It counts regressions separately, because an expected failure can still be a regression."""
        regressions = sum(change.is_regression for change in self.changes)
        also = f"; {summary.count(regressions, 'regression')}" if regressions else ""
        return summary.verdict(self.run) + also

    @property
    def notes(self) -> list[str]:
        """What a reader must know to read these grids."""
        notes = []
        labels = (label for target in self.targets for grid in target.grids for label in (*grid.rows, *grid.columns))
        if any(value.startswith("(") for label in labels for value in label):
            notes.append("A version in brackets was not pinned: the resolver chose it.")
        if any(map(share, self.run.results)):
            notes.append("A fraction is the checks that pass, of those that ran.")
        if any(result.device == "simulated" for result in self.run.results):
            notes.append("Simulated CUDA runs on the CPU and checks only which device each tensor is on.")
        return notes
