"""Works out the checks of a command: one for each test that ran beneath it, and its own for whatever else it did."""

from collections.abc import Sequence

from msgspec.structs import replace

from pinproof.base.errors import CouldNotTell
from pinproof.model import outcomes
from pinproof.model.events import Ended, Event, while_running
from pinproof.model.results import FAILURES, Check

COMMAND = "command"
_NOT_FOUND = 127
_RUNNERS = ("pytest began", "unittest began")


def command_checks(events: Sequence[Event], ended: Ended, log: str, smoke: float | None, is_whole: bool) -> list[Check]:
    """Unless the run `is_whole`, only some tests were to run, and the exit status says nothing."""
    starts = [n for n, event in enumerate(events) if event.event == "step"]
    if not starts:
        return [outcomes.program_check(COMMAND, events, ended, log, smoke)]
    tests: dict[str, list[Check]] = {}
    own: list[Check] = []
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        step = [Event("begin", COMMAND), *events[start:end]]
        last = next((event for event in step if event.event == "step ended"), None)
        ending = Ended(last.status, ended.seconds) if last else ended
        whole = outcomes.program_check(COMMAND, step, ending, log, smoke)
        found = outcomes.checks_of_tests(step, ending, log, COMMAND)
        for name, check in found.items():
            tests.setdefault(name, []).append(check)
        _require_proof(step, found, ending, log)
        if whole.outcome in FAILURES and not whole.exception:
            whole = replace(whole, detail=whole.detail or log[-2000:] or None)
        if not found or whole.outcome != "pass":
            own += _beyond_tests(step, found, whole, last)
    checks = [check for reports in tests.values() for check in outcomes.summed_up(reports)]
    if not checks and all(each.outcome == "pass" for each in own) and any(e.event in _RUNNERS for e in events):
        raise CouldNotTell(f"the command's test runner ran no test: {outcomes.last_words(log)}")
    # Tests that all skip must not leave a pass behind.
    own = [each for each in own if not checks or (each.outcome != "pass" and (is_whole or each.outcome == "timeout"))]
    return [*(outcomes.summed_up(own) if own else ()), *checks]


def _require_proof(step: Sequence[Event], tests: dict[str, Check], ending: Ended, log: str) -> None:
    """Raise CouldNotTell if the way in which a step ended says nothing of the cell's packages."""
    kinds = {event.event for event in step}
    if not kinds & {"process", "program"} and ending.code != _NOT_FOUND:
        raise CouldNotTell(
            "the command never started the cell's Python, so it did not run on these versions. Let it call "
            f"`python`, or add the package of its program with --with. It ended with: {outcomes.last_words(log)}"
        )
    if "other environments" in kinds and not tests:
        raise CouldNotTell(
            "the command runs tox, nox or Hatch, which make environments of their own. Give the command that runs "
            "inside those, or give none, and pinproof asks tox or Hatch for it."
        )


def _beyond_tests(step: Sequence[Event], tests: dict[str, Check], whole: Check, last: Event | None) -> list[Check]:
    """The check for how a step ended, unless its failed tests account for that."""
    if any(check.outcome in ("crash", "timeout") and check.signature == whole.signature for check in tests.values()):
        return []
    failed = [n for n, event in enumerate(step) if event.event == "check" and (event.raised or not event.expected)]
    later = {event.event for event, running in [*while_running(step, COMMAND)][max(failed, default=0) :] if not running}
    if not failed or whole.outcome in ("crash", "timeout") or later & {"process", "uncaught"}:
        return [whole]
    if last and any(event.process == last.process for event in step if event.event in ("check", *_RUNNERS)):
        return []
    # A script around the tests has probably stopped at their failure, so this run is no evidence about the rest of it.
    reason = "its tests failed, so whatever follows them may not have run"
    return [Check(name=COMMAND, outcome="unsupported", expected=True, signature=None, reason=reason)]
