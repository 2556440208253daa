"""`pinproof check`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence

from pinproof.base.errors import Exit
from pinproof.commands import options
from pinproof.commands.context import Context
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.model.results import SCHEMA
from pinproof.plan.targets import load_targets
from pinproof.report import summary
from pinproof.report.answers import update as report
from pinproof.report.answers.update import Answer, Item
from pinproof.search.algorithms.delta_debugging import VersionChange, difference
from pinproof.search.update.blame import Blame, blame
from pinproof.search.update.setups import setups
from pinproof.search.update.trial import Trial, UpdateRun

_EXITS = {"safe": Exit.OK, "regressed": Exit.FINDING, "inconclusive": Exit.COULD_NOT_TELL}


def main(arguments: argparse.Namespace) -> Exit:
    context = Context(arguments, [*RUN_REPORTS, report.COMMENT], [arguments.base, arguments.head])
    targets = load_targets(arguments.targets)
    with context.session() as session:
        trial = Trial(session, setups(session, targets, context.overrides, arguments.base, arguments.head))
        update = trial.rerun(trial.attempt(lambda setup: setup.head, "head"))
        blamed = blame(trial, update) if update.verdict == "regressed" and arguments.base is not None else Blame()
        command = ["pinproof", *map(session.index.redact, sys.argv[1:])]
    notes = list(dict.fromkeys([*report.device_note(update.results), *blamed.notes, *_notes(update)]))
    answer = _answer(update, blamed, notes)
    names = [change.package for change in (*blamed.culprits, *update.changes)]
    report.write(answer, update.results, names, command, context.created, context.out)
    if arguments.json:
        options.print_json(_document(update, blamed, notes))
    else:
        report.show(answer, context.out.path)
    return _EXITS[update.verdict]


def _notes(update: UpdateRun) -> Iterator[str]:
    pairs = update.pairs
    asked = {c.package for p in pairs if p.old for c in difference(p.old.file.exact, p.new.file.exact) if c.bad}
    if unused := sorted(asked - {change.package for change in update.changes}):
        yield f"Changed in the file and installed for no target, so untested: {summary.listing(unused, 20)}."
    elif pairs[0].old and not update.changes:
        yield "Both files give the same versions here."
    yield from map(str, report.items(update.of_kind("note")))
    yield from (note for pair in pairs for note in pair.setup.notes)


def _document(update: UpdateRun, blamed: Blame, notes: Sequence[str]) -> dict[str, object]:
    def moves(changes: Sequence[VersionChange]) -> list[dict[str, str | None]]:
        return [{"package": change.package, "from": change.good, "to": change.bad} for change in changes]

    return {
        "schema": SCHEMA,
        "verdict": update.verdict,
        "culprits": blamed.culprits,
        "regressions": [*map(report.document, update.of_kind("regression"))],
        "doubts": [*map(report.document, update.of_kind("doubt"))],
        "preexisting": [*map(report.document, update.of_kind("preexisting"))],
        "changes": moves(update.changes),
        "safe_part": moves(blamed.rest.changes) if blamed.rest else None,
        "cure": moves([blamed.cure])[0] if blamed.cure else None,
        "notes": notes,
    }


def _answer(update: UpdateRun, blamed: Blame, notes: Sequence[str]) -> Answer:
    sections: dict[str, Sequence[Item]] = {
        "Culprit": [Item(str(change)) for change in blamed.culprits],
        "What fails": report.items(update.of_kind("regression")),
        "Way out": [*map(Item, _way_out(update, blamed))],
        "Could not tell": report.items(update.of_kind("doubt")),
        "Fails under the old pins too": report.items(update.of_kind("preexisting")),
        "What changed": [Item(str(change)) for change in update.changes],
        "Notes": [*map(Item, notes)],
    }
    return Answer(f"{update.verdict}. {_gist(update, blamed)}", sections)


def _gist(update: UpdateRun, blamed: Blame) -> str:
    if blamed.culprits:
        return f"Caused by {summary.listing([*map(str, blamed.culprits)], 3)}."
    if regressions := update.of_kind("regression"):
        conflicts = all(remark.outcome == "conflict" for remark in regressions)
        return "The new pins conflict." if conflicts else f"{summary.count(len(regressions), 'failure')}."
    if update.verdict == "inconclusive":
        return "Not every check could be judged." if update.of_kind("doubt") else "No check passed."
    results = {result.id: result for pair in update.pairs for result in pair.after.results}.values()
    passed = sum(check.outcome == "pass" for result in results for check in result.checks)
    return f"{summary.count(passed, 'check')} passed" + (", and none got worse." if update.pairs[0].old else ".")


def _way_out(update: UpdateRun, blamed: Blame) -> Iterator[str]:
    if blamed.rest:
        held = [change for change in update.changes if change.package in blamed.held]
        yield "Keep " + ", ".join(f"{c.package}=={c.good}" if c.good else f"{c.package} out" for c in held) + "."
        rest = [*map(str, blamed.rest.changes)]
        yield f"The rest was run and is safe: {summary.listing(rest, 8)}." if rest else "Nothing else is left to take."
    if cure := blamed.cure:
        yield f"With {cure.package}=={cure.bad}, the whole update was run and is safe."
    elif blamed.culprits:
        yield "A later release, or one that comes with it, may have the fix: pinproof bump looks for such pins."
