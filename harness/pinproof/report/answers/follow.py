"""The answer of `pinproof bisect --follow`. It has the fields of any bisection, and the difference followed."""

from pinproof.base.errors import Exit
from pinproof.base.secrets import Secrets
from pinproof.model.results import SCHEMA
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.diff import DiffReport
from pinproof.search.algorithms.isolate import Isolation
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.states import States

_UNTESTABLE = "it could not be installed, or a check ended as it does at neither end"


def followed(states: States, comparison: Comparison, found: Isolation | None, secrets: Secrets, created: str) -> Answer:
    report = DiffReport([comparison], secrets)
    edge = found.culprits if found else []
    span = ", ".join(map(str, edge))
    if not report.differences:
        doubt = " ".join(
            [f"No difference in {', '.join(comparison.kinds)} was found between the ends.", *report.doubts]
        )
    elif not found:
        doubt = "The boundary did not hold up when its two sides were compared."
    else:
        doubt = "" if found.adjacent else f"Untestable releases hide the boundary. It lies within {span}."
    # A probe is shown by its versions of the culprits.
    moving = [change.package for change in edge or states.changes]
    probes = [({name: each.pins[name] for name in moving if name in each.pins}, each.verdict) for each in states.probes]
    document = {
        "schema": SCHEMA,
        "direction": states.direction(edge),
        "culprits": [] if doubt else edge,
        "untestable": [{"pins": pins, "reason": _UNTESTABLE} for pins, verdict in probes if verdict == "untestable"],
        "probes": len(probes),
        "reason": doubt or None,
        "range": edge if doubt else [],
        "difference": edge,
        "yanked": states.yanked(edge),
        "notes": report.notes,
        "differences": report.differences,
        "noisy": report.noisy,
        # These describe a failure.
        **dict.fromkeys(("cause", "signature", "issue", "reproduce", "confidence")),
        "locks": {},
        "ways_out": [],
        "preexisting": [],
    }
    lines = [f"{verdict}: {', '.join(map(' '.join, pins.items()))}" for pins, verdict in probes]
    headline = doubt or f"{span} makes the difference: {report.title(report.differences[0])}."
    code = Exit.COULD_NOT_TELL if doubt else Exit.OK
    return report.as_answer(headline, {"Probes": lines}, document, code, "bisect.json", created)
