"""Which changes made an update regress, and which part of it is safe without them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from pinproof.base.dependencies import FromIndex
from pinproof.judge.update import Remark, compare
from pinproof.model.results import WHOLE_CELL
from pinproof.pinfiles.model import PinFile
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search import declared
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange
from pinproof.search.algorithms.isolate import Isolation
from pinproof.search.cells import cell_for
from pinproof.search.probes import Prober
from pinproof.search.releases import is_yanked, later_releases
from pinproof.search.symptom import Symptom
from pinproof.search.update.setups import Setup
from pinproof.search.update.trial import Pair, Trial, UpdateRun

# Each round is a whole search, and a bot is waiting.
_MOST_ROUNDS = 6
_MOST_CURES = 3


@dataclass
class Blame:
    culprits: list[VersionChange] = field(default_factory=list)
    # The culprits' packages, and those that cannot move without them.
    held: set[str] = field(default_factory=set)
    # The update less what is held back, seen to be safe.
    rest: UpdateRun | None = None
    # One more pin, with which the whole update was seen to be safe.
    cure: VersionChange | None = None
    notes: list[str] = field(default_factory=list)


def blame(trial: Trial, update: UpdateRun) -> Blame:
    """Holds back one cause after another, until what is left of the update no longer regresses."""
    outcome = Blame()
    seen = {way(remark) for remark in update.of_kind("regression")}
    attempt = update
    for _ in range(_MOST_ROUNDS):
        pair = next((pair for pair in attempt.pairs if pair.regressions), None)
        if pair is None:
            break
        found = _isolated(trial, pair)
        names = {change.package for change in found.culprits} if found else set()
        if found is None or names <= outcome.held:
            outcome.notes.append(f"No change of a version could be shown to cause this: {pair.regressions[0].said}")
            break
        # Holding a package back can itself break those that go with it, and that is no fault of theirs.
        followed = pair.regressions[0]
        if way(followed) in seen or (followed.outcome != "conflict" and not _tied(trial, pair, names, outcome.held)):
            outcome.culprits += found.culprits
            if not found.adjacent:
                outcome.notes.append(f"Releases within {', '.join(map(str, found.culprits))} could not be judged.")
        outcome.held |= names
        attempt = trial.rerun(trial.attempt(partial(_held_back, trial, outcome.held)))
    outcome.rest = attempt if attempt.verdict == "safe" else None
    if len(outcome.culprits) == 1:
        outcome.cure = _cure(trial, update, outcome.culprits[0].package)
    return outcome


def _cure(trial: Trial, update: UpdateRun, culprit: str) -> VersionChange | None:
    """The fix is most often in the next release of a package that uses the culprit, or in the culprit's newest."""
    pair = next(pair for pair in update.pairs if pair.regressions)
    lock, as_of = pair.new.lock, pair.new.template.as_of
    if culprit not in lock:
        return None
    index = trial.session.index
    users = [name for name, needs in _declared(trial, pair, lock).items() if culprit in needs]
    if is_yanked(index, culprit, lock[culprit]):  # Moving one of its users would keep it.
        users = []
    users.sort(key=lambda name: name.replace("-", "_") not in pair.regressions[0].said)
    later = {
        name: [each.version for each in later_releases(index, name, lock[name], as_of)] for name in (culprit, *users)
    }
    candidates = [(name, version) for name in users for version in later[name][:1]]
    candidates[1:1] = [(name, version) for name in later for version in later[name][-1:]]
    for name, version in list(dict.fromkeys(candidates))[:_MOST_CURES]:
        files = {setup: setup.head.with_versions({name: version}) for setup in trial.setups}
        is_cheap = trial.runner.is_cheap(trial.side(pair.setup, files[pair.setup]).cell)
        if is_cheap and trial.attempt(files.__getitem__).verdict == "safe":
            return VersionChange(name, lock[name], version)
    return None


def way(remark: Remark) -> tuple[object, ...]:
    """A conflict's wording changes with every package that has a part in it."""
    return remark.place, remark.outcome, "" if remark.outcome == "conflict" else remark.said


def _held_back(trial: Trial, names: Collection[str], setup: Setup) -> PinFile:
    """The new file with the old one's lines for these packages, each held at its old version."""
    old = trial.old[setup]
    assert old
    entries = [entry for entry in setup.head.entries if entry.name not in names]
    entries += [entry for entry in old.file.entries if entry.name in names]
    return replace(setup.head, entries=tuple(entries)).with_versions({n: old.lock[n] for n in names if n in old.lock})


def _tied(trial: Trial, pair: Pair, names: set[str], held: set[str]) -> bool:
    """Whether one of these packages requires one that is held back, or the other way round."""
    needs = _declared(trial, pair, names | held)
    return any(needs[name] & (held if name in names else names) for name in needs)


def _declared(trial: Trial, pair: Pair, names: Collection[str]) -> dict[str, set[str]]:
    """What each of these packages requires, under the new pins."""
    job = trial.session.lock(pair.new.cell)
    wanted = [each for each in job.wanted if each.name in names] if isinstance(job, Job) else []
    return {each.name: set(declared.dependencies(trial.session, each)) for each in wanted}


def _isolated(trial: Trial, pair: Pair) -> Isolation | None:
    """None unless both sides of the boundary were seen again."""
    if pair.old is None or pair.old.refusal:
        return None
    kind = _ConflictProber if pair.new.refusal else _FailureProber
    good, bad = (side.file.exact if pair.new.refusal else side.lock for side in (pair.old, pair.new))
    fallback = {} if pair.new.refusal else {**good, **bad}
    prober = kind(trial.runner, pair.new.template, Symptom(""), True, fallback, trial, pair)
    # The two sides may differ in more than versions, as in a local wheel or an extra.
    if (prober.verdict(good), prober.verdict(bad)) != ("good", "bad"):
        return None
    found = prober.isolate(good, bad)
    return found if prober.confirms(found) else None


@dataclass(frozen=True)
class _FailureProber(Prober):
    """Follows the worst regression. A mix of old and new pins may fail in ways that neither side does."""

    trial: Trial
    pair: Pair

    def verdict(self, pins: Pins, *, confirming: bool = False) -> Verdict:
        if (lock := self.runner.pins(self.cell(pins))) is None:
            return "untestable"
        work = [(self.pair.setup, replace(self.pair.new, lock=lock, label=""))]
        (probed,) = self.trial.pairs(work, confirming=confirming)
        followed = self.pair.regressions[0]
        if any(way(remark) == way(followed) for remark in probed.regressions):
            return "bad"
        # Not the pair's own remarks: that some other change was never tried holds for every probe alike.
        doubts = {remark.check for remark in compare(probed.before, probed.after) if remark.kind == "doubt"}
        return "untestable" if probed.regressions or doubts & {followed.check, WHOLE_CELL} else "good"


@dataclass(frozen=True)
class _ConflictProber(_FailureProber):
    """Asks only the resolver. Its pins are the files' own, so that all else is free to make way."""

    def cell(self, pins: Pins) -> Cell:
        file = self.pair.new.file
        constraints = {entry.name for entry in file.entries} - {entry.name for entry in file.entries if entry.wanted}
        asked = tuple(FromIndex(name) for name in sorted(pins) if name not in constraints)
        return cell_for(replace(self.base, requirements=self.base.requirements + asked), pins, install=False)

    def verdict(self, pins: Pins, *, confirming: bool = False) -> Verdict:
        job = self.runner.session.lock(self.cell(pins))
        return "good" if isinstance(job, Job) else "bad" if job.outcome == "conflict" else "untestable"
