"""`pinproof check`."""

import argparse
from collections.abc import Iterator, Sequence

from pinproof.base.errors import Exit, InputError
from pinproof.base.phrases import listing
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.model.results import SCHEMA, failures
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.certainty import confidence, how_sure
from pinproof.report.answers.diff import DiffReport, caused_by, culprits_of
from pinproof.report.answers.pull_request import UpdateWording
from pinproof.report.answers.update import (
    COMMENT,
    Shell,
    bullets,
    document,
    labelled_run,
    moves,
    notes_of,
    with_comment,
)
from pinproof.search.algorithms.delta_debugging import difference
from pinproof.search.diff.model import Difference, Kind, parse_kinds
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.updates import review_behaviour
from pinproof.search.engine import Engine
from pinproof.search.environments import environments
from pinproof.search.prober import Prober
from pinproof.search.update.blame import Blame, blame
from pinproof.search.update.comparison import UpdateComparison, UpdateRun
from pinproof.search.update.settler import Settler

_EXITS = {"safe": Exit.OK, "regressed": Exit.FINDING, "inconclusive": Exit.COULD_NOT_TELL}


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, [*RUN_REPORTS, COMMENT], [arguments.base, arguments.head])


def _search(engine: Engine, context: Context, arguments: argparse.Namespace) -> Answer:
    fail_on, tolerance = parse_kinds(arguments.fail_on), Tolerance(arguments.tolerance)
    if fail_on and arguments.base is None:
        raise InputError("--fail-on compares the new pins with the old ones, so it needs --base.")
    targets = context.targets(arguments.targets)
    places = environments(engine, targets, context.overrides, arguments.base, arguments.head)
    comparison = UpdateComparison(Prober(engine), places)
    settler = Settler(comparison)
    engine.announce("running the pins" if arguments.base is None else "running the old pins and the new")
    update, blamed = settler.settle(comparison.with_versions({}, "head")), Blame()
    compared = list(review_behaviour(comparison.prober, update, tolerance, fail_on))
    # Those runs had the next hash seed. No verdict comes from them, so a failure there is looked for in a plain run.
    if failing := [each.head.job for each in compared if any(map(failures, each.head.plain))]:
        comparison.prober.again(failing)
        update = settler.settle(update)
    if update.verdict == "regressed" and arguments.base is not None:
        blamed = blame(comparison, settler, update)
        update = settler.settle(update)  # The search has run both sides again, which may have changed the verdict.
        blamed = blamed if update.verdict == "regressed" else Blame()
        compared = list(review_behaviour(comparison.prober, update, tolerance, fail_on))
    behaviour = DiffReport(compared if update.verdict == "safe" else [], context.secrets(targets))
    wording, command = UpdateWording(update, blamed), context.typed_command(targets)
    verdict, headline = _verdict(update, wording, behaviour, fail_on)
    notes = list(dict.fromkeys([*blamed.notes, *_notes(update), *notes_of(update.results)]))
    notes += [*behaviour.doubts, *behaviour.notes] if fail_on or behaviour.differences else []
    sections: dict[str, Sequence[object]] = {
        "Culprit": blamed.culprits or culprits_of(behaviour.differences),
        "What fails": bullets(update.of_kind("regression"), wording.culprit_of),
        "Reproduce": [Shell(_reproduction(context, update, arguments.head) or command)] * (verdict == "regressed"),
        "Behaves differently": behaviour.bullets,
        "Way out": [*wording.way_out()],
        "How sure": [*_how_sure(update, blamed, engine.settings.repeat)],
        "Could not tell": bullets(update.of_kind("doubt")),
        "Fails under the old pins too": bullets(update.of_kind("preexisting")),
        "What changed": wording.changes,
        "Notes": notes,
    }
    run = labelled_run(update.results, [change.package for change in wording.changes], command, context.created)
    fields = {"schema": SCHEMA, "verdict": verdict, **_document(update, blamed, notes)}
    fields["differences"] = behaviour.differences
    fields["culprits"] = blamed.culprits or culprits_of(_refused(behaviour, fail_on))
    return with_comment(Answer(headline, sections, fields, _EXITS[verdict], run=run))


def _reproduction(context: Context, update: UpdateRun, head: str) -> str | None:
    """A command without the search. There is none if the old pins wrote the files, or decided any of the versions."""
    pair = update.first_regressed
    if pair is None or pair.regressions[0].files == "old" or pair.new.lock.keys() - pair.new.stated.keys():
        return None
    cell = pair.new.cell
    return context.check_command(cell.target, head, cell.python, cell.device)


def _refused(behaviour: DiffReport, fail_on: Sequence[Kind]) -> list[Difference]:
    return [each for each in behaviour.differences if each.kind in fail_on]


def _verdict(
    update: UpdateRun, wording: UpdateWording, behaviour: DiffReport, fail_on: Sequence[Kind]
) -> tuple[str, str]:
    """The verdict and the headline. A difference in behaviour changes the verdict only if --fail-on names its kind."""
    if refused := _refused(behaviour, fail_on):
        said = f"regressed. It behaves differently: {behaviour.title(refused[0])}. {caused_by(refused)}"
        return "regressed", said.rstrip()
    if fail_on and behaviour.doubts:
        return "inconclusive", f"inconclusive. Its behaviour could not be compared. {behaviour.doubts[0]}"
    differently = ", but behaves differently" if behaviour.differences else ""
    return update.verdict, f"{update.verdict}{differently}. {wording.gist}"


def _how_sure(update: UpdateRun, blamed: Blame, repeat: int) -> Iterator[str]:
    for found, conclusion in blamed.conclusions:
        yield f"{listing([change.package for change in found.culprits], 3)}: {how_sure(conclusion)}"
    if update.verdict == "safe" and repeat == 1:
        yield "A check that passed ran once, so a rare failure can be missed. --repeat N runs each N times."


def _notes(update: UpdateRun) -> Iterator[str]:
    pairs = update.pairs
    asked = {c.package for p in pairs if p.old for c in difference(p.old.stated, p.new.stated) if c.bad}
    if unused := sorted(asked - {change.package for change in update.changes}):
        yield f"Changed in the file and installed for no target, so untested: {listing(unused, 20)}."
    elif pairs[0].old and not update.changes:
        yield "Both files give the same versions here."
    if update.verdict == "safe" and (seeds := {result.hash_seed for result in update.results} - {None, 0}):
        yield f"Python's hash seed was {listing(sorted(map(str, seeds)), 3)}. --repeat N tries N of them."
    yield from map(str, bullets(update.of_kind("note")))
    yield from (note for pair in pairs for note in pair.environment.notes)


def _document(update: UpdateRun, blamed: Blame, notes: Sequence[str]) -> dict[str, object]:
    return {
        "confidence": min((confidence(conclusion) for _, conclusion in blamed.conclusions), default=None),
        "regressions": [*map(document, update.of_kind("regression"))],
        "doubts": [*map(document, update.of_kind("doubt"))],
        "preexisting": [*map(document, update.of_kind("preexisting"))],
        "changes": moves(update.changes),
        "safe_part": moves(blamed.rest.changes) if blamed.rest else None,
        "cure": moves([blamed.cure])[0] if blamed.cure else None,
        "notes": notes,
    }
