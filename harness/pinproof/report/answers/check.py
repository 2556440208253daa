"""The answer of `pinproof check`."""

from collections.abc import Iterator, Sequence

from pinproof.base.phrases import count, listing
from pinproof.base.requirements import spelled
from pinproof.base.secrets import Secrets
from pinproof.model.results import SCHEMA
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.certainty import confidence, how_sure
from pinproof.report.answers.diff import DiffReport, caused_by, culprits_of, masked, title
from pinproof.report.answers.update import (
    EXITS,
    bullets,
    documents,
    labelled_run,
    moves,
    notes_of,
    notes_on,
    with_comment,
)
from pinproof.report.blocks import Copyable, Sections
from pinproof.search.algorithms.delta_debugging import VersionChange
from pinproof.search.bots.check import UpdateFinding
from pinproof.search.isolator import LARGEST_GROUP_SPLIT


def check_answer(found: UpdateFinding, secrets: Secrets, typed: str, reproduce: str, created: str) -> Answer:
    """`typed` is this command itself, and `reproduce` is the shortest one that shows a regression."""
    update, blamed, behaviour = found.update, found.blamed, DiffReport(found.comparisons, secrets)
    # The culprits come first, and then the packages that the others have moved for.
    names = [change.package for change in blamed.culprits]
    changes = sorted(update.foremost_first(update.changes), key=lambda c: [*names, c.package].index(c.package))
    notes = list(dict.fromkeys([*blamed.notes, *_notes(found), *notes_on(update), *notes_of(update.results)]))
    notes += [*behaviour.doubts, *behaviour.notes] if found.options.fail_on.kinds or behaviour.differences else []
    sections: Sections = {
        "Culprit": [*map(str, blamed.culprits or culprits_of(behaviour.differences))],
        "What fails": bullets(
            update.of_kind("regression"), lambda remark: _named(blamed.causes.get(remark.failure_key, ()), changes)
        ),
        "Reproduce": [Copyable(reproduce)] if found.verdict == "regressed" else [],
        "Behaves differently": behaviour.bullets,
        "Way out": [*_way_out(found, changes)],
        "How sure": [*_how_sure(found)],
        "Could not tell": bullets(update.of_kind("doubt")),
        "Fails under the old pins too": bullets(update.of_kind("preexisting")),
        "What changed": [*map(str, changes)],
        "Notes": notes,
    }
    document = {
        "schema": SCHEMA,
        "verdict": found.verdict,
        "confidence": min((confidence(conclusion) for _, conclusion in blamed.conclusions), default=None),
        "regressions": documents(update, "regression"),
        "doubts": documents(update, "doubt"),
        "preexisting": documents(update, "preexisting"),
        "changes": moves(update.changes),
        "safe_part": moves(blamed.rest.changes) if blamed.rest else None,
        "cure": moves([blamed.cure])[0] if blamed.cure else None,
        "notes": notes,
        "differences": behaviour.differences,
        "culprits": blamed.culprits or culprits_of(found.refused),
    }
    if found.refused:
        earliest = title(masked(found.refused[0], secrets))
        headline = f"regressed. It behaves differently: {earliest}. {caused_by(found.refused)}".rstrip()
    elif found.verdict != update.verdict:
        headline = f"inconclusive. Its behaviour could not be compared. {behaviour.doubts[0]}"
    else:
        headline = (
            f"{found.verdict}{', but behaves differently' if behaviour.differences else ''}. {_gist(found, changes)}"
        )
    run = labelled_run(update.results, [change.package for change in changes], typed, created)
    return with_comment(Answer(headline, sections, document, EXITS[found.verdict], run=run))


def _gist(found: UpdateFinding, changes: Sequence[VersionChange]) -> str:
    update = found.update
    if found.blamed.culprits:
        return f"Caused by {_named(found.blamed.culprits, changes)}."
    if regressions := update.of_kind("regression"):
        conflicts = all(remark.outcome == "conflict" for remark in regressions)
        return "The new pins conflict." if conflicts else f"{count(len(regressions), 'failure')}."
    if update.verdict == "inconclusive":
        return "Not every check could be judged." if update.of_kind("doubt") else "No check passed."
    results = {result.id: result for pair in update.pairs for result in pair.after.results}.values()
    passed = sum(check.outcome == "pass" for result in results for check in result.checks)
    said = f"{count(passed, 'check')} passed" + ("." if found.options.base is None else ", and none got worse.")
    old = len(update.of_kind("preexisting"))
    return said + (f" {old:,} {'fails' if old == 1 else 'fail'} on both sides." if old else "")


def _named(culprits: Sequence[VersionChange], changes: Sequence[VersionChange]) -> str:
    """A culprit is two adjacent releases, of which the update may have neither. So name the update's own change."""

    def named(culprit: VersionChange) -> str:
        own = next((change for change in changes if change.package == culprit.package), culprit)
        return str(own) + (f" (first bad: {culprit.bad})" if own != culprit and culprit.bad else "")

    return listing([*map(named, culprits)], LARGEST_GROUP_SPLIT)


def _way_out(found: UpdateFinding, changes: Sequence[VersionChange]) -> Iterator[str]:
    blamed = found.blamed
    if blamed.rest:
        kept = [
            spelled(c.package, c.good) if c.good else f"{c.package} out" for c in changes if c.package in blamed.held
        ]
        yield f"Keep {listing(kept, 2 * LARGEST_GROUP_SPLIT)}."
        rest = [*map(str, found.update.foremost_first(blamed.rest.changes))]
        yield f"The rest was run and is safe: {listing(rest, 8)}." if rest else "Nothing else is left to take."
    if cure := blamed.cure:
        yield f"With {cure.package}=={cure.bad}, the whole update was run and is safe."
    elif blamed.culprits:
        yield "A later release, or one that comes with it, may have the fix: pinproof bump looks for such pins."


def _how_sure(found: UpdateFinding) -> Iterator[str]:
    for isolation, conclusion in found.blamed.conclusions:
        yield f"{listing([change.package for change in isolation.culprits], 3)}: {how_sure(conclusion)}"
    if found.update.verdict == "safe" and found.repeat == 1:
        yield "A check that passed ran once, so a rare failure can be missed. --repeat N runs each N times."


def _notes(found: UpdateFinding) -> Iterator[str]:
    update = found.update
    if found.untested:
        yield f"Changed in the file and installed for no target, so untested: {listing(found.untested, 20)}."
    elif found.options.base is not None and not update.changes:
        yield "Both files give the same versions here."
    if update.verdict == "safe" and (seeds := {result.hash_seed for result in update.results} - {None, 0}):
        yield f"Python's hash seed was {listing(sorted(map(str, seeds)), 3)}. --repeat N tries N of them."
