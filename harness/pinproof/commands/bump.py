"""`pinproof bump`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from pinproof.base.errors import CouldNotTell, Exit, InputError
from pinproof.commands import options
from pinproof.commands.context import Context
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.model.results import SCHEMA
from pinproof.pinfiles.rewrite import Editable
from pinproof.plan.targets import load_targets
from pinproof.report import summary
from pinproof.report.answers import update as report
from pinproof.report.answers.update import Answer, Item
from pinproof.search.algorithms.delta_debugging import Pins, difference
from pinproof.search.algorithms.upgrade import upgrade
from pinproof.search.update.bump import Bench
from pinproof.search.update.setups import setups
from pinproof.search.update.trial import Trial, UpdateRun


@dataclass(frozen=True)
class Held:
    package: str
    at: str
    # The next release, and what happened with it among the final pins.
    blocked: str
    outcome: str
    signature: str
    url: str | None


def main(arguments: argparse.Namespace) -> Exit:
    context = Context(arguments, [*RUN_REPORTS, report.COMMENT], [arguments.file])
    targets = load_targets(arguments.targets)
    with context.session() as session:
        places = setups(session, targets, context.overrides, arguments.file, arguments.file)
        if not places[0].head.exact:
            raise InputError(f"{arguments.file} has no pin like NAME==VERSION, so there is nothing to bump.")
        file = Editable(arguments.file, session.machine.python(places[0].template.python).markers)
        if arguments.write:
            file.check_writable()
        trial = Trial(session, places)
        _require_a_footing(trial.attempt(lambda setup: setup.head))
        bench = Bench(trial, file, context.overrides.pins)
        pins = upgrade(bench.choices, bench)
        held = list(_held(trial, bench, pins))
        final = trial.rerun(bench.attempt(pins), everything=True)
        command = ["pinproof", *map(session.index.redact, sys.argv[1:])]
    is_safe = final.verdict == "safe"
    upgraded = difference({name: places[0].head.exact[name] for name in pins}, pins) if is_safe else []
    if arguments.write and upgraded:
        file.write({change.package: pins[change.package] for change in upgraded})
    notes = list(dict.fromkeys([*report.device_note(final.results), *_notes(bench, final)]))
    troubles = [*final.of_kind("regression"), *final.of_kind("doubt")]
    done = f"{summary.count(len(upgraded), 'pin')} {'moved' if arguments.write else 'can move'}, {len(held)} held back."
    answer = Answer(
        done if is_safe else "No pins could be verified, so none moved.",
        {
            "Upgraded": [Item(str(change)) for change in upgraded],
            "Held back": [Item(f"{h.package} at {h.at}, since with {h.blocked}", h.signature, h.url) for h in held],
            "In the last run": report.items(troubles),
            "Fails under the old pins too": report.items(final.of_kind("preexisting")),
            "Notes": [*map(Item, notes)],
        },
    )
    report.write(answer, final.results, [change.package for change in upgraded], command, context.created, context.out)
    if arguments.json:
        moves = [{"package": change.package, "from": change.good, "to": change.bad} for change in upgraded]
        notes += map(str, report.items(troubles))
        options.print_json({"schema": SCHEMA, "upgraded": moves, "held": held, "verified": is_safe, "notes": notes})
    else:
        report.show(answer, context.out.path)
    return Exit.OK if is_safe and all(each.outcome != "error" for each in held) else Exit.COULD_NOT_TELL


def _require_a_footing(present: UpdateRun) -> None:
    """Pins that fail may be mended by newer ones. Against pins that could not be run, nothing can be compared."""
    for result in present.results:
        if result.outcome == "error" and not result.checks:
            raise CouldNotTell(f"{result.target} did not run under the present pins: {result.reason}")


def _held(trial: Trial, bench: Bench, pins: Pins) -> Iterator[Held]:
    for name, version in pins.items():
        versions = list(bench.choices[name])
        for blocked in versions[versions.index(version) + 1 :][:1]:
            attempt = trial.rerun(bench.attempt({**pins, name: blocked}))
            causes = [*attempt.of_kind("regression"), *attempt.of_kind("doubt"), *attempt.of_kind("preexisting")]
            if causes:
                yield Held(name, version, blocked, causes[0].outcome, causes[0].said, causes[0].url)
            else:
                yield Held(name, version, blocked, "unsupported", "no check passed", None)


def _notes(bench: Bench, final: UpdateRun) -> Iterator[str]:
    if unpinned := [str(change) for change in final.changes if change.bad and change.package not in bench.choices]:
        yield f"These come with the new pins, and the file does not pin them: {summary.listing(unpinned, 20)}."
    for why in dict.fromkeys(bench.left.values()):
        names = [name for name in bench.left if bench.left[name] == why]
        yield f"Left alone, since {why}: {summary.listing(names, 20)}."
    yield from map(str, report.items(final.of_kind("note")))
    yield from (note for pair in final.pairs for note in pair.setup.notes)
