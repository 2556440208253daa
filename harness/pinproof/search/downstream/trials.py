"""Runs every dependent under both sides. They share one search, so their cells run side by side."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from pinproof.base.errors import CouldNotTell, InputError
from pinproof.plan.cells import CellOptions
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.updates import compare_behaviour
from pinproof.search.downstream.candidate import Candidate
from pinproof.search.downstream.dependents import Dependent
from pinproof.search.downstream.sides import Setup, setups_of
from pinproof.search.prober import Prober
from pinproof.search.update.comparison import UpdateRun
from pinproof.search.update.runner import UpdateRunner


@dataclass(frozen=True)
class Trial:
    """One dependent under the last release and under the checkout."""

    dependent: Dependent
    # This is empty if the dependent has an obstacle.
    sides: Sequence[Setup] = ()
    update: UpdateRun = field(default_factory=lambda: UpdateRun([]))
    # What --fail-on asked to compare, once no check had regressed.
    comparisons: Sequence[Comparison] = ()


def prepare(
    prober: Prober, dependents: Sequence[Dependent], overrides: CellOptions, candidate: Candidate
) -> list[Trial]:
    """Build and lock each dependent. A fault in one becomes its obstacle, and stops no other."""

    def prepared(dependent: Dependent) -> Trial:
        own = replace(overrides, requirements=overrides.requirements + dependent.with_extras)
        try:
            sides = [each for target in dependent.targets for each in setups_of(prober, target, own, candidate)]
        except (InputError, CouldNotTell, OSError) as problem:
            said = prober.pipeline.index.redact(str(problem))
            return Trial(replace(dependent, obstacle=f"it cannot be installed: {said}"))
        return Trial(dependent, sides)

    return prober.pipeline.in_parallel(prepared, dependents)


def run(prober: Prober, trials: Sequence[Trial], fail_on: Collection[Kind], tolerance: Tolerance) -> list[Trial]:
    runner = UpdateRunner(prober, [sides.environment for trial in trials for sides in trial.sides])
    prober.pipeline.announce("running the dependents under the release and the checkout")
    settled = runner.with_versions({}, "head")
    pairs = {pair.environment: pair for pair in settled.pairs}
    updates = [UpdateRun([pairs[sides.environment] for sides in trial.sides]) for trial in trials]
    return [
        replace(trial, update=update, comparisons=compare_behaviour(update, tolerance, fail_on))
        for trial, update in zip(trials, updates, strict=True)
    ]
