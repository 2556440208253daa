"""The exceptions that ended a cell's threads and child processes."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pinproof.model.events import Event, as_check, while_running
from pinproof.model.results import FAILURES, Check


def checks(events: Sequence[Event], program: str) -> list[Check]:
    """One for each different exception, under the name of the test or the program during which it came."""
    found: dict[object, Check] = {}
    for event, running in while_running(events, program):
        if event.event == "uncaught" and event.outcome in FAILURES and not event.is_of_a_child:
            name, reason = [program, *running][-1], f"it ended a {event.name}"
            found.setdefault((name, event.signature, *event.frames), replace(as_check(event), name=name, reason=reason))
    return list(found.values())


def outside_tests(events: Sequence[Event], program: str) -> list[Event]:
    return [event for event, running in while_running(events, program) if event.event == "uncaught" and not running]


def cause_among(deaths: Sequence[Event]) -> Event | None:
    """The exception that explains why a process failed, among those that ended it and its children.

    A program may try a child and go on without it, so the last counts. But when one of several workers fails, the
    others often follow it. So the first is taken among those that ran beside the last.
    """
    own = [each for each in deaths if each.name == "process" and not each.is_of_a_child]
    return next((each for each in own if each.parent == own[-1].parent and each.lived[1] >= own[-1].lived[0]), None)


def following_children(events: Sequence[Event]) -> Iterator[Event]:
    """Where a check's exception says only that a child process failed, give it the child's exception."""
    deaths: list[Event] = []
    before: dict[str, int] = {}
    for event in events:
        if event.event == "uncaught":
            deaths.append(event)
        elif event.event == "begin":
            before[event.name] = len(deaths)
        elif event.is_of_a_child and (cause := cause_among(deaths[before.get(event.name, 0) :])):
            event = replace(
                cause,
                event=event.event,
                name=event.name,
                xfail=event.xfail,
                frames=[*event.frames, *cause.frames],
                circumstances=[*event.circumstances, *cause.circumstances],
                # A child that lacks something has not skipped the test that needed it.
                outcome=cause.outcome if cause.outcome != "unsupported" else event.outcome,
            )
        yield event
