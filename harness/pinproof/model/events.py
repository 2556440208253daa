"""Works out the outcome of each check from a cell's events and from how its process ended. It does no I/O.

A pass needs positive proof: the check was collected, its call passed, it ended, and the run finished in order.
"""

import contextlib
import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace
from packaging.utils import canonicalize_name

from pinproof.base.errors import CouldNotTell
from pinproof.base.requirements import satisfies
from pinproof.model.results import FAILURES, WORST_FIRST, Check, Outcome
from pinproof_cell._events import SESSION

# These are pytest's exit codes.
_INTERNAL_ERROR, _USAGE_ERROR, _NO_TESTS = 3, 4, 5
# A thread or a worker process that dies prints this, and leaves the script itself running or waiting.
_TRACEBACK = "Traceback (most recent call last)"
_TOOL = re.compile(r"(_?pytest|pluggy|hypothesis|pinproof_cell|pinproof)/")


@dataclass(frozen=True)
class Ended:
    # The exit code. It is negative if a signal killed the process, and None if the time ran out.
    code: int | None
    seconds: float


class Event(msgspec.Struct, frozen=True):
    event: str
    name: str = ""
    names: list[str] = []
    packages: list[tuple[str, str]] = []
    python: list[int] = []
    status: int = 0
    outcome: Outcome = "error"
    signature: str | None = None
    reason: str | None = None
    detail: str | None = None
    xfail: bool = False
    transient: bool = False
    raised: bool = False
    exception: str | None = None
    message: str | None = None
    frames: list[str] = []
    circumstances: list[str] = []
    raised_in: list[str] = []
    imports: list[tuple[str, str]] = []

    @property
    def expected(self) -> bool:
        return self.outcome in ("pass", "unsupported") or (self.xfail and self.outcome in FAILURES)


def parse_events(data: bytes) -> list[Event]:
    events = []
    for line in data.splitlines():
        # A crash can cut a line short. Skipping it is safe, because a check without its events never passes.
        with contextlib.suppress(ValueError):
            events.append(msgspec.json.decode(line, type=Event))
    return events


def confirm_versions(events: Sequence[Event], python: str, locked: Mapping[str, str]) -> None:
    """Raise CouldNotTell unless the Python and the packages that the cell saw are those of its lock."""
    for event in (event for event in events if event.event == "started"):
        if ".".join(map(str, event.python)) != python:
            raise CouldNotTell(f"the cell ran on Python {event.python}, not {python}")
        seen = sorted((canonicalize_name(name), version) for name, version in event.packages)
        wrong = [f"{n} {v}" for n, v in seen if n not in locked or not satisfies(v, f"=={locked[n]}")]
        wrong += [f"no {name}" for name in locked.keys() - {name for name, _ in seen}]
        if wrong or len(seen) != len(locked):
            raise CouldNotTell(f"what the cell sees is not its lock: {', '.join(wrong) or 'a package is there twice'}")


def is_storable(events: Sequence[Event], ended: Ended, checks: Sequence[Check]) -> bool:
    """Refuse to store a result that the machine may have caused, such as a timeout or an out-of-memory SIGKILL."""
    killed = ended.code in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGBUS)
    return not (
        killed or any(event.transient for event in events) or any(c.outcome in ("error", "timeout") for c in checks)
    )


def script_checks(
    name: str, events: Sequence[Event], ended: Ended, log: str, smoke: float | None = None
) -> list[Check]:
    """Return the check for a script or a notebook as a whole, and one for each test that it ran itself."""
    reports = _reports(events)
    said, seen = reports.pop(name, [None])[0], {event.event for event in events}
    if ended.code is None and smoke and "begin" in seen and "end" not in seen and _TRACEBACK not in log and not said:
        whole = Check(
            name=name,
            outcome="pass",
            expected=True,
            signature=None,
            reason=f"it was stopped, healthy, after {smoke:g} s",
        )
    elif ended.code is None or ended.code < 0:
        whole = _death(name, ended, log)
        where = [event.reason for event in events if event.event == "at"][-1:]
        reason = (
            f"it printed a traceback, or failed to exit, within {smoke:g} s"
            if smoke and ended.code is None and "begin" in seen
            else whole.reason
        )
        whole = replace(whole, reason=", ".join(filter(None, [*where, reason])) or None)
    elif "begin" not in seen:
        raise CouldNotTell(f"the cell's Python did not reach the {name}: {_last_words(log)}")
    elif ended.code == 0 and said is None:
        whole = Check(name=name, outcome="pass", expected=True, signature=None)
    else:
        whole = said or Check(name=name, outcome="fail", expected=False, signature=f"exit status {ended.code}")
    return [whole, *(check for its_reports in reports.values() for check in _summed_up(its_reports))]


def pytest_checks(events: Sequence[Event], ended: Ended, log: str) -> list[Check]:
    collected: dict[str, None] = {}
    running: dict[str, None] = {}
    status: int | None = None
    for event in events:
        if event.event == "collected":
            collected.update(dict.fromkeys(event.names))
        elif event.event == "begin":
            running[event.name] = None
        elif event.event == "end":
            running.pop(event.name, None)
        elif event.event == "finished":
            status = event.status
    reported = {check.name: check for reports in _reports(events).values() for check in _summed_up(reports)}

    died = status is None or ended.code is None or ended.code != status
    if not events and ended.code is not None and ended.code >= 0:
        raise CouldNotTell(f"the cell's Python did not start: {_last_words(log)}")
    reported |= {name: _death(name, ended, log) for name in running}
    unrun = "it did not run" + (f": {_last_words(log)}" if status in (_INTERNAL_ERROR, _USAGE_ERROR) else "")
    for name in collected.keys() - reported.keys():
        reported[name] = Check(name=name, outcome="error", expected=False, signature=None, reason=unrun)
    failed = any(check.outcome in FAILURES and not check.expected for check in reported.values())
    # pytest also exits non-zero for a check that raised `Unsupported`, and when all files were skipped.
    explained = any(event.raised for event in events) or any(c.outcome == "error" for c in reported.values())
    explained |= status == _NO_TESTS and not collected
    if died and not running:
        reported[SESSION] = _death(SESSION, ended, log)
    elif not reported:
        cause = "no checks were collected" if status == _NO_TESTS else f"pytest ran no check: {_last_words(log)}"
        raise CouldNotTell(cause)
    elif status and not failed and not explained:
        # No check failed but pytest did, for example because of a coverage threshold or another plugin.
        signature = f"pytest exit status {status}"
        reported[SESSION] = Check(name=SESSION, outcome="fail", expected=False, signature=signature, detail=log[-2000:])
    order = dict.fromkeys([*collected, *reported])
    return [reported[name] for name in order]


def _summed_up(reports: Sequence[Check]) -> list[Check]:
    """Return a test's worst report, and a further check for each different failure in a subtest or in teardown.
    Otherwise a known issue, or a failure that was there before, would hide the test's other failures."""
    first, *rest = sorted(reports, key=lambda check: (WORST_FIRST.index(check.outcome), check.expected))
    # A report without a traceback only counts the subtests that failed.
    raised = (check for check in rest if check.outcome in ("wrong", "fail") and check.detail and not check.expected)
    ways = {(check.signature, *check.frames, *check.circumstances): check for check in raised}
    ways.pop((first.signature, *first.frames, *first.circumstances), None)
    return [first, *(replace(check, name=f"{first.name}[failure {n}]") for n, check in enumerate(ways.values(), 2))]


def _reports(events: Sequence[Event]) -> dict[str, list[Check]]:
    """What was reported under each name. A check takes the event's fields of the same names."""
    reports: dict[str, list[Check]] = {}
    for event in (event for event in events if event.event == "check"):
        reports.setdefault(event.name, []).append(msgspec.convert(event, Check, from_attributes=True))
    return reports


def _death(name: str, ended: Ended, log: str) -> Check:
    if ended.code is None:
        reason = f"still running after {ended.seconds:.0f} s; --timeout gives more"
        return Check(name=name, outcome="timeout", expected=False, signature="timed out", reason=reason)
    if ended.code >= 0:
        signature = f"ended before its checks did, with exit status {ended.code}"
        return Check(name=name, outcome="crash", expected=False, signature=signature, detail=log[-2000:] or None)
    dump = log.rpartition("Fatal Python error")[2] if "Fatal Python error" in log else ""
    frames = re.findall(r'File ".*/site-packages/(.*)\.py", line \d+ in (\S+)', dump.partition("Current thread")[2])
    library = [f"{path.replace('/', '.')}.{function}" for path, function in frames if not _TOOL.match(path)]
    cause = next((known.name for known in signal.Signals if known == -ended.code), f"signal {-ended.code}")
    return Check(
        name=name,
        outcome="crash",
        expected=False,
        signature=f"killed by {cause}" + (f" (in {library[0]})" if library else ""),
        reason="most often that means out of memory" if cause == "SIGKILL" else None,
        detail=f"Fatal Python error{dump[:4000]}" if dump else None,
    )


def _last_words(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower()]
    return " ".join(errors[-2:] or lines[-3:])[:600] or "it printed nothing"
