"""Goes back to the old pins' date where today's releases break both sides of an update, and so hide what it does."""

from dataclasses import replace
from datetime import datetime

from pinproof.base.phrases import listing
from pinproof.judge.update import RemarkKind
from pinproof.model.results import Check, Result, checks_of, failures, passed_names
from pinproof.search import file_sides
from pinproof.search.algorithms.delta_debugging import difference
from pinproof.search.environments import TargetEnvironment
from pinproof.search.update.comparison import PairRun, UpdateRun
from pinproof.search.update.runner import UpdateRunner


def first_run(runner: UpdateRunner, label: str = "", *, tries_other_pins: bool = False) -> UpdateRun:
    """Run the update as it stands, and leave the runner with the environments in which it can be judged.

    If it `tries_other_pins` later, those may break a check that still passes today, so today's environment stays too.
    """
    today = runner.with_versions({}, label)
    if any(_stands(pair, "regression") for pair in today.pairs):
        return today
    environments = []
    for pair in today.pairs:
        dated = None if _stands(pair, "doubt") else _on_old_date(pair)
        environments += [dated] if dated else []
        if not dated or (tries_other_pins and passed_names(pair.after.own)):
            environments.append(pair.environment)
    if environments == list(runner.environments):
        return today
    runner.environments = environments
    return runner.with_versions({}, label)


def _stands(pair: PairRun, kind: RemarkKind) -> bool:
    """Whether a remark of this kind is about more than what the old pins fail today. No other date can clear that."""
    results = pair.before.results if pair.before else []
    if results and not any(map(passed_names, results)):
        return False
    failed = {check.name for result in results for check in failures(result)}
    return any(remark.kind == kind and remark.check not in failed for remark in pair.remarks)


def _on_old_date(pair: PairRun) -> TargetEnvironment | None:
    """The environment as of the old pins' era, if those pass something there that neither side passes today."""
    environment, old = pair.environment, pair.old
    prober, request = environment.prober, environment.template.request
    if not (old and pair.before) or request.as_of or request.era != "today":
        return None
    broken = _broken(pair.before.own)
    if not (broken and _broken(pair.after.own)):
        return None
    suffix = f"{environment.suffix}-dated"
    then = file_sides.resolve(prober, old.template.asking(era=None), old.file, f"base{suffix}", None, ())
    if then.refusal or then.lock == old.lock:
        return None
    if not passed_names(prober.run(then.cell)) - passed_names(pair.before.own) - passed_names(pair.after.own):
        return None
    moved = [f"{each.package} {each.bad}" for each in difference(then.lock, old.lock) if each.bad]
    note = (
        f"Today's releases break both sides, as they would a fresh install: {broken[0].signature or broken[0].reason}. "
        f"So they were compared as of {then.cutoff[:10]}, the date of the old pins."
    ) + (f" Today brings {listing(moved, 5)}." if moved else "")
    template = environment.template.asking(era=datetime.fromisoformat(then.cutoff))
    return replace(environment, template=template, old=then, notes=(note, *environment.notes), suffix=suffix)


def _broken(result: Result) -> list[Check]:
    return failures(result) or [check for check in checks_of(result) if check.outcome == "error"]
