"""Which changes made an update regress, and which part of it is safe without them."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from pinproof.base.dependencies import FromIndex
from pinproof.judge.update import compare
from pinproof.model.results import WHOLE_CELL
from pinproof.pinfiles.model import PinFile
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange
from pinproof.search.algorithms.isolate import Isolation
from pinproof.search.cells import cell_for
from pinproof.search.cures import cures
from pinproof.search.environments import TargetEnvironment
from pinproof.search.isolator import Isolator
from pinproof.search.prober import Prober
from pinproof.search.update.comparison import OldAndNew, UpdateComparison, UpdateRun

# Each round is a whole search, and a bot is waiting for the answer.
_MOST_ROUNDS = 6
_MOST_CURES = 3


@dataclass
class Blame:
    culprits: list[VersionChange] = field(default_factory=list)
    # The culprits' packages, and those that cannot move without them.
    held: set[str] = field(default_factory=set)
    # The update without the held packages, if that was seen to be safe.
    rest: UpdateRun | None = None
    # One more pin, with which the whole update was seen to be safe.
    cure: VersionChange | None = None
    notes: list[str] = field(default_factory=list)


def blame(comparison: UpdateComparison, update: UpdateRun) -> Blame:
    """Hold back one cause after another, until what is left of the update no longer regresses."""
    outcome = Blame()
    seen = {remark.failure_key for remark in update.of_kind("regression")}
    attempt = update
    for _ in range(_MOST_ROUNDS):
        if (pair := attempt.first_regressed) is None:
            break
        followed, found = pair.regressions[0], _isolate(comparison, pair)
        names = {change.package for change in found.culprits} if found else set()
        if found is None or names <= outcome.held:
            outcome.notes.append(f"No change of a version could be shown to cause this: {followed.message}")
            break
        # Holding a package back can break those that depend on its new version, which are then not to blame.
        is_knock_on = followed.outcome == "conflict" or _are_tied(comparison.prober, pair, names, outcome.held)
        if followed.failure_key in seen or not is_knock_on:
            outcome.culprits += found.culprits
            if not found.adjacent:
                outcome.notes.append(f"Releases within {', '.join(map(str, found.culprits))} could not be judged.")
        outcome.held |= names
        attempt = comparison.rerun(comparison.attempt(partial(_held_back, comparison, outcome.held)))
    outcome.rest = attempt if attempt.verdict == "safe" else None
    if len(outcome.culprits) == 1 and (pair := update.first_regressed) and not pair.new.refusal:
        outcome.cure = _cure(comparison, pair, outcome.culprits[0].package)
    return outcome


def _cure(comparison: UpdateComparison, pair: OldAndNew, culprit: str) -> VersionChange | None:
    def cell_with(name: str, version: str) -> Cell:
        return comparison.resolve(pair.environment, pair.environment.head.with_versions({name: version})).cell

    candidates = cures(comparison.prober, pair.new.cell, [culprit], pair.regressions[0].message, cell_with)
    for name, version in itertools.islice(candidates, _MOST_CURES):
        if comparison.with_versions({name: version}).verdict == "safe":
            return VersionChange(name, pair.new.lock[name], version)
    return None


def _held_back(comparison: UpdateComparison, names: Collection[str], environment: TargetEnvironment) -> PinFile:
    """The new file with the old one's lines for these packages, each held at its old version."""
    old, head = comparison.old[environment], environment.head
    assert old
    entries = [entry for entry in head.entries if entry.name not in names]
    entries += [entry for entry in old.file.entries if entry.name in names]
    return replace(head, entries=tuple(entries)).with_versions({n: old.lock[n] for n in names if n in old.lock})


def _are_tied(prober: Prober, pair: OldAndNew, names: set[str], held: set[str]) -> bool:
    """Whether one of these packages requires one that is held back, or the other way round."""
    needs = prober.requirements(pair.new.cell)
    return any(needs[name].keys() & (held if name in names else names) for name in needs.keys() & (names | held))


def _isolate(comparison: UpdateComparison, pair: OldAndNew) -> Isolation | None:
    """The changes behind the worst regression. None unless both sides of the boundary were confirmed."""
    if pair.old is None or pair.old.refusal:
        return None
    good, bad = (side.file.exact if pair.new.refusal else side.lock for side in (pair.old, pair.new))
    if pair.new.refusal:
        isolator = _conflict_isolator(comparison.prober, pair)
    else:
        cell = partial(cell_for, pair.new.template, install=True, fallback={**good, **bad})
        isolator = Isolator(comparison.prober, cell, partial(_shows_regression, comparison, pair))
    # The two sides may differ in more than versions, as in a local wheel or an extra.
    if (isolator.verdict(good), isolator.verdict(bad)) != ("good", "bad"):
        return None
    found = isolator.isolate(good, bad)
    return found if isolator.confirms(found) else None


def _shows_regression(comparison: UpdateComparison, pair: OldAndNew, cell: Cell, confirming: bool) -> Verdict:
    """A mix of old and new pins may fail in a way that neither side does, which makes it untestable."""
    if (lock := comparison.prober.pins(cell)) is None:
        return "untestable"
    (probed,) = comparison.compare([(pair.environment, replace(pair.new, lock=lock, label=""))], confirming)
    followed = pair.regressions[0]
    if any(remark.failure_key == followed.failure_key for remark in probed.regressions):
        return "bad"
    # `probed.remarks` would include the changes that could not be tried, which are the same for every probe.
    doubts = {remark.check for remark in compare(probed.before, probed.after) if remark.kind == "doubt"}
    return "untestable" if probed.regressions or doubts & {followed.check, WHOLE_CELL} else "good"


def _conflict_isolator(prober: Prober, pair: OldAndNew) -> Isolator:
    """Ask only the resolver, and hold only the files' own pins, so that other packages can make way."""
    template, entries = pair.new.template, pair.new.file.entries
    constraints = {entry.name for entry in entries} - {entry.name for entry in entries if entry.wanted}

    def cell(pins: Pins) -> Cell:
        asked = tuple(FromIndex(name) for name in sorted(pins) if name not in constraints)
        return cell_for(replace(template, requirements=template.requirements + asked), pins, install=False)

    def judge(cell: Cell, _confirming: bool) -> Verdict:
        job = prober.engine.lock(cell)
        return "good" if isinstance(job, Job) else "bad" if job.outcome == "conflict" else "untestable"

    return Isolator(prober, cell, judge)
