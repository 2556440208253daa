"""Decides whether an update of a pin file is safe, and which of its changes is to blame if not."""

from collections.abc import Sequence
from dataclasses import dataclass

from pinproof.judge.update import UpdateVerdict
from pinproof.model.results import failures
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.delta_debugging import difference
from pinproof.search.bots.scope import Scope
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import Difference
from pinproof.search.diff.updates import FailOn
from pinproof.search.prober import Prober
from pinproof.search.update.blame import Blame, blame
from pinproof.search.update.comparison import UpdateRun
from pinproof.search.update.runner import UpdateRunner


@dataclass(frozen=True)
class UpdateOptions:
    scope: Scope
    fail_on: FailOn


@dataclass(frozen=True)
class UpdateFinding:
    options: UpdateOptions
    verdict: UpdateVerdict
    update: UpdateRun
    blamed: Blame
    # Behaviour is compared only where no check got worse. `refused` has the differences that `fail_on` names.
    comparisons: Sequence[Comparison]
    refused: Sequence[Difference]
    # The packages that changed in the file, and that no target installs.
    untested: Sequence[str]
    # A cell that shows the regression under the new file alone, if there is one.
    reproducer: Cell | None
    # How many times each check was asked to run.
    repeat: int


def check(prober: Prober, options: UpdateOptions) -> UpdateFinding:
    runner, has_base = UpdateRunner(prober, options.scope.environments), options.scope.has_base
    if runner.environments:
        prober.pipeline.announce("running the old pins and the new" if has_base else "running the pins")
    update, blamed = runner.with_versions({}, "head"), Blame()
    compared = options.fail_on.review(update)
    # The comparison ran with another hash seed. A failure that it saw counts only if an ordinary run shows it too.
    if failing := [each.head.job for each in compared if any(map(failures, each.head.plain))]:
        prober.repeat(failing)
        update = runner.settle(update)
    if update.verdict == "regressed" and has_base:
        blamed = blame(runner, update)
        update = runner.settle(update)  # The search ran both sides again, and may have shown the failure to be flaky.
        compared = options.fail_on.review(update)
    blamed = blamed if update.verdict == "regressed" else Blame()
    compared = compared if update.verdict == "safe" else []
    refused = [found for each in compared for found in each.differences.values() if found.kind in options.fail_on.kinds]
    is_in_doubt = options.fail_on.kinds and any(each.doubts for each in compared)
    is_in_doubt = is_in_doubt or (update.verdict == "safe" and bool(options.scope.doubts))
    verdict: UpdateVerdict = "regressed" if refused else "inconclusive" if is_in_doubt else update.verdict
    untested, repeat = _untested(update), prober.pipeline.settings.repeat
    return UpdateFinding(options, verdict, update, blamed, compared, refused, untested, _reproducer(update), repeat)


def _untested(update: UpdateRun) -> list[str]:
    stated = (change for pair in update.pairs if pair.old for change in difference(pair.old.stated, pair.new.stated))
    return sorted({change.package for change in stated if change.bad} - {change.package for change in update.changes})


def _reproducer(update: UpdateRun) -> Cell | None:
    """The new file is not enough if the old pins wrote the files that were read, or decided any of the versions."""
    pair = update.first_regressed
    if pair is None or pair.regressions[0].files == "old" or pair.new.lock.keys() - pair.new.stated.keys():
        return None
    return pair.new.cell
