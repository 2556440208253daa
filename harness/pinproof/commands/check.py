"""`pinproof check`."""

import argparse
import sys
from collections.abc import Iterator, Sequence

from pinproof.base.errors import Exit
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.model.results import SCHEMA
from pinproof.report import summary
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.update import (
    COMMENT,
    bullets,
    device_note,
    document,
    labelled_run,
    moves,
    with_comment,
)
from pinproof.search.algorithms.delta_debugging import difference
from pinproof.search.engine import Engine
from pinproof.search.environments import environments
from pinproof.search.prober import Prober
from pinproof.search.update.blame import Blame, blame
from pinproof.search.update.comparison import UpdateComparison, UpdateRun

_EXITS = {"safe": Exit.OK, "regressed": Exit.FINDING, "inconclusive": Exit.COULD_NOT_TELL}


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, [*RUN_REPORTS, COMMENT], [arguments.base, arguments.head])


def _search(engine: Engine, context: Context, arguments: argparse.Namespace) -> Answer:
    places = environments(engine, context.targets(arguments.targets), context.overrides, arguments.base, arguments.head)
    comparison = UpdateComparison(Prober(engine), places)
    update = comparison.rerun(comparison.with_versions({}, "head"))
    blamed = blame(comparison, update) if update.verdict == "regressed" and arguments.base is not None else Blame()
    notes = list(dict.fromkeys([*device_note(update.results), *blamed.notes, *_notes(update)]))
    sections: dict[str, Sequence[object]] = {
        "Culprit": blamed.culprits,
        "What fails": bullets(update.of_kind("regression")),
        "Way out": [*_way_out(update, blamed)],
        "Could not tell": bullets(update.of_kind("doubt")),
        "Fails under the old pins too": bullets(update.of_kind("preexisting")),
        "What changed": update.changes,
        "Notes": notes,
    }
    names = [change.package for change in (*blamed.culprits, *update.changes)]
    run = labelled_run(update.results, names, ["pinproof", *map(engine.index.redact, sys.argv[1:])], context.created)
    headline = f"{update.verdict}. {_gist(update, blamed)}"
    return with_comment(Answer(headline, sections, _document(update, blamed, notes), _EXITS[update.verdict], run=run))


def _notes(update: UpdateRun) -> Iterator[str]:
    pairs = update.pairs
    asked = {c.package for p in pairs if p.old for c in difference(p.old.file.exact, p.new.file.exact) if c.bad}
    if unused := sorted(asked - {change.package for change in update.changes}):
        yield f"Changed in the file and installed for no target, so untested: {summary.listing(unused, 20)}."
    elif pairs[0].old and not update.changes:
        yield "Both files give the same versions here."
    yield from map(str, bullets(update.of_kind("note")))
    yield from (note for pair in pairs for note in pair.environment.notes)


def _document(update: UpdateRun, blamed: Blame, notes: Sequence[str]) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "verdict": update.verdict,
        "culprits": blamed.culprits,
        "regressions": [*map(document, update.of_kind("regression"))],
        "doubts": [*map(document, update.of_kind("doubt"))],
        "preexisting": [*map(document, update.of_kind("preexisting"))],
        "changes": moves(update.changes),
        "safe_part": moves(blamed.rest.changes) if blamed.rest else None,
        "cure": moves([blamed.cure])[0] if blamed.cure else None,
        "notes": notes,
    }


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
