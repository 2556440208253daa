"""`pinproof bump`."""

import argparse
import shlex
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pinproof.base import limits
from pinproof.base.errors import CouldNotTell, Exit, InputError
from pinproof.base.phrases import count, listing
from pinproof.base.secrets import Secrets
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.model.results import SCHEMA
from pinproof.pinfiles.rewrite import Editable
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.diff import DiffReport
from pinproof.report.answers.update import (
    COMMENT,
    Bullet,
    Shell,
    bullets,
    labelled_run,
    moves,
    notes_of,
    with_comment,
    with_values,
)
from pinproof.report.answers.update import document as remark_document
from pinproof.search.algorithms.delta_debugging import Pins, difference
from pinproof.search.diff.model import Kind, parse_kinds
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.updates import compare_behaviour
from pinproof.search.engine import Engine
from pinproof.search.environments import environments
from pinproof.search.prober import Prober
from pinproof.search.update.bump import BumpOracle
from pinproof.search.update.comparison import UpdateComparison, UpdateRun
from pinproof.search.update.drafting import Draft, Drafter
from pinproof.search.update.settler import Settler


@dataclass(frozen=True)
class Held:
    package: str
    at: str
    # The next release, and what happened with it among the final pins.
    blocked: str
    outcome: str
    signature: str
    url: str | None


class _Objections:
    """What --fail-on has against pins under which nothing fails. Each is an outcome and a sentence."""

    def __init__(self, prober: Prober, kinds: Sequence[Kind], tolerance: Tolerance, secrets: Secrets) -> None:
        self._prober, self._kinds, self._tolerance, self._secrets = prober, kinds, tolerance, secrets
        self._known: dict[Hashable, dict[Hashable, tuple[str, str]]] = {}

    def __call__(self, attempt: UpdateRun) -> dict[Hashable, tuple[str, str]]:
        if (key := (attempt.verdict, *attempt.changes)) not in self._known:
            compared = compare_behaviour(self._prober, attempt, self._tolerance, self._kinds)
            report = DiffReport(compared, self._secrets)
            self._known[key] = {(each.kind, each.place): ("wrong", report.title(each)) for each in report.differences}
            self._known[key] |= {doubt: ("error", doubt) for doubt in report.doubts}
        return self._known[key]


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, [*RUN_REPORTS, COMMENT], [arguments.file])


def _search(engine: Engine, context: Context, arguments: argparse.Namespace) -> Answer:
    fail_on, tolerance = parse_kinds(arguments.fail_on), Tolerance(arguments.tolerance)
    targets = context.targets(arguments.targets)
    places = environments(engine, targets, context.overrides, arguments.file, arguments.file)
    if not places[0].head.exact:
        raise InputError(f"{arguments.file} has no pin like NAME==VERSION, so there is nothing to bump.")
    file = Editable(arguments.file, engine.python(places[0].template.python).markers)
    if arguments.write:
        file.check_writable()
    comparison = UpdateComparison(Prober(engine), places)
    settler = Settler(comparison)
    engine.announce("running the present pins")
    # Newer pins may mend pins that fail, but nothing can be compared with pins that could not be run at all.
    for result in settler.settle(comparison.with_versions({})).results:
        if result.outcome == "error" and not result.checks:
            raise CouldNotTell(f"{result.target} did not run under the present pins: {result.reason}")
    objections = _Objections(comparison.prober, fail_on, tolerance, context.secrets(targets))
    oracle = BumpOracle(comparison, settler, file, context.overrides.pins, objections)
    pins, final, blocked = oracle.search()
    held = list(_held(oracle, pins, blocked, objections))

    def is_verified(run: UpdateRun) -> bool:
        return run.verdict == "safe" and not objections(run)

    upgraded = difference({name: places[0].head.exact[name] for name in pins}, pins) if is_verified(final) else []
    draft = Drafter(file, comparison, settler).draft(upgraded, final)
    final, is_safe = draft.run, is_verified(draft.run)
    upgraded = draft.upgraded if is_safe else []
    if arguments.write and upgraded:
        draft.write()
    notes = list(dict.fromkeys([*notes_of(final.results), *_notes(oracle, final), *draft.notes]))
    troubles = bullets([*final.of_kind("regression"), *final.of_kind("doubt")])
    troubles += [Bullet(said) for _, said in objections(final).values()]
    command = context.typed_command(targets)
    to_run = None if arguments.write or not upgraded else _command_to_run(draft, command, arguments)
    moved = "moved" if arguments.write else "can be upgraded"
    done = f"{count(len(upgraded), 'pin')} {moved}, {len(held)} held back."
    sections: dict[str, Sequence[object]] = {
        "Upgraded" if arguments.write else "Can be upgraded": upgraded,
        "Pins that moved with them" if arguments.write else "Pins that move with them": draft.pins * bool(upgraded),
        "Held back": [Bullet(f"{h.package} at {h.at}, since with {h.blocked}", h.signature, h.url) for h in held],
        "In the last run": troubles,
        "Fails under the old pins too": bullets(final.of_kind("preexisting")),
        "Notes": notes,
        "To upgrade, run": [Shell(to_run)] if to_run else [],
    }
    all_notes = [*notes, *map(str, troubles)]
    document = {"schema": SCHEMA, "upgraded": moves(upgraded), "held": held, "verified": is_safe, "notes": all_notes}
    document["preexisting"] = [*map(remark_document, final.of_kind("preexisting"))]
    document["command"] = to_run
    run = labelled_run(final.results, [change.package for change in upgraded], command, context.created)
    headline = done if is_safe else "No pins could be verified, so none moved."
    code = Exit.OK if is_safe and all(each.outcome != "error" for each in held) else Exit.COULD_NOT_TELL
    return with_comment(Answer(headline, sections, document, code, run=run))


def _command_to_run(draft: Draft, typed: str, arguments: argparse.Namespace) -> str | None:
    """The tool's own command if that is all it takes. It moves no pin that people wrote, and lacks a typed index."""
    if draft.tool_command and not (draft.pins or arguments.index or arguments.index_url):
        return draft.tool_command
    words = shlex.split(typed)
    return None if draft.problem else shlex.join([*words[:2], "--write", *words[2:]])


def _held(oracle: BumpOracle, pins: Pins, attempts: Mapping[str, UpdateRun], objections: _Objections) -> Iterator[Held]:
    for name, version in pins.items():
        if (blocked := oracle.next_release(pins, name)) is None:
            continue
        if (attempt := attempts.get(name)) is None:
            why = f"it was not tried, since the search had used its runs; {limits.PROBES.variable} gives it more"
            yield Held(name, version, blocked, "error", why, None)
        elif found := objections(attempt):
            yield Held(name, version, blocked, *next(iter(found.values())), None)
        elif causes := [*attempt.of_kind("regression"), *attempt.of_kind("doubt"), *attempt.of_kind("preexisting")]:
            yield Held(name, version, blocked, causes[0].outcome, with_values(causes[0]), causes[0].url)
        else:
            yield Held(name, version, blocked, "unsupported", "no check passed", None)


def _notes(oracle: BumpOracle, final: UpdateRun) -> Iterator[str]:
    if unpinned := [str(change) for change in final.changes if change.bad and change.package not in oracle.choices]:
        yield f"These come with the new pins, and the file does not pin them: {listing(unpinned, 20)}."
    for why in dict.fromkeys(oracle.left.values()):
        names = [name for name in oracle.left if oracle.left[name] == why]
        yield f"Left alone, since {why}: {listing(names, 20)}."
    for name, (newest, objection) in oracle.capped.items():
        yield f"{name} {newest} was not tried, since {objection}."
    yield from map(str, bullets(final.of_kind("note")))
    yield from (note for pair in final.pairs for note in pair.environment.notes)
