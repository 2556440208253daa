"""The answer of `pinproof bisect --follow`. It has the fields of any bisection, and the difference followed."""

from collections.abc import Callable

from pinproof.base.errors import Exit
from pinproof.base.secrets import Secrets
from pinproof.model.results import SCHEMA
from pinproof.plan.cells import Cell
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.commit import CommitReport
from pinproof.report.answers.diff import DiffReport, caused_by
from pinproof.search.algorithms.delta_debugging import difference
from pinproof.search.diff.following import Followed

_UNTESTABLE = "it could not be installed, or a check ended as it does at neither end"


def follow_answer(
    outcome: Followed,
    write_lock: Callable[[Cell, str], str],
    secrets: Secrets,
    created: str,
    commit: CommitReport | None,
) -> Answer:
    """`write_lock` saves a cell's lock under a name and returns its path."""
    comparison, followed = outcome.comparison, outcome.difference
    report = DiffReport([comparison], secrets)
    report.notes[:0] = map(secrets.mask, outcome.notes)
    edge = outcome.found.culprits if outcome.found else []
    doubt = _doubt(outcome, report)
    # A probe is shown by its versions of the culprits.
    changes = followed.culprits if followed else difference(comparison.base.job.packages, comparison.head.job.packages)
    probes = [({c.package: pins[c.package] for c in changes if c.package in pins}, v) for pins, v in outcome.probes]
    locks = {side: write_lock(cell, f"{side}.txt") for side, cell in outcome.sides.items()}
    ways_out = [(way, write_lock(way.cell, f"{way.kind}.txt")) for way in outcome.ways_out]
    document = {
        "schema": SCHEMA,
        "direction": outcome.direction,
        "culprits": [] if doubt else changes,
        "untestable": [{"pins": pins, "reason": _UNTESTABLE} for pins, verdict in probes if verdict == "untestable"],
        "probes": len(probes),
        "reason": doubt,
        "range": edge if doubt else [],
        "difference": edge,
        "yanked": outcome.yanked,
        "locks": locks,
        "ways_out": [{"kind": way.kind, "pins": way.pins, "lock": lock, "whole": way.whole} for way, lock in ways_out],
        "notes": report.notes,
        "differences": report.differences,
        "noisy": report.noisy,
        # These describe a failure.
        **dict.fromkeys(("cause", "signature", "issue", "reproduce", "confidence")),
        "preexisting": [],
    }
    sections = {
        "Probes": [f"{verdict}: {', '.join(map(' '.join, pins.items()))}" for pins, verdict in probes],
        "Yanked": [f"{release}: {why or 'no reason given'}" for release, why in outcome.yanked.items()],
        "Locks": [f"{side}: {path}" for side, path in locks.items()],
        "Ways out, each seen to lack the difference": [f"{way.kind}: {way} (lock: {lock})" for way, lock in ways_out],
    }
    headline, code = doubt or "", Exit.COULD_NOT_TELL
    if followed and not doubt:
        headline, code = secrets.mask(f"{report.title(followed)}. {caused_by([followed])}"), Exit.OK
    if commit:
        headline, code = commit.headline(headline), commit.code
        sections, document = sections | commit.sections, commit.added_to(document)
    return report.as_answer(headline, sections, document, code, "bisect.json", created)


def _doubt(outcome: Followed, report: DiffReport) -> str | None:
    if not report.differences:
        if report.doubts:
            return " ".join(["Could not tell whether the ends differ.", *report.doubts])
        return f"No difference in {outcome.comparison.kinds[0]} was found between the ends."
    if not outcome.found:
        return "The boundary did not hold up when its two sides were compared."
    span = ", ".join(map(str, outcome.found.culprits))
    return None if outcome.found.adjacent else f"Untestable releases hide the boundary. It lies within {span}."
