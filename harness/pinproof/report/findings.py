"""What a run found, as blocks. The terminal, report.md and the page each choose among these."""

from collections.abc import Sequence

from pinproof.base.phrases import listing
from pinproof.judge.regressions import CheckChange
from pinproof.model.axes import cell_name
from pinproof.model.results import Drift, DriftStep, Issue
from pinproof.report.blocks import Block, Bullet, Code, Marked, WebLink, first
from pinproof.report.causes import SharedCause

MOST_LISTED = 10


def cause(shared: SharedCause, further: Sequence[Block]) -> Bullet:
    details = [*facts(shared), *further]
    return Bullet(Marked(f"{shared.heading}:"), " ", Code(shared.text), details=details, tone=shared.mark.tone)


def facts(shared: SharedCause) -> list[Block]:
    places = [Bullet("at ", Code(listing(shared.places, 3)))] if shared.places else []
    return [
        *places,
        *map(Code, shared.remarks),
        *map(issue, shared.issues),
        spans(shared),
        *shared.suspects,
    ]


def spans(shared: SharedCause) -> Block:
    return first(
        [f"{target}: {span}" if span else f"in {target}" for target, span in shared.spans.items()], MOST_LISTED
    )


def issue(known: Issue) -> Bullet:
    return Bullet(f"{known.label}: ", WebLink(known.url), f" {known.note}")


def change(changed: CheckChange) -> Bullet:
    where = Code(" ".join(filter(None, [cell_name(changed.result), changed.check])))
    tone = "bad" if changed.is_regression else ""
    return Bullet(Marked(changed.kind), ": ", where, ": ", Code(changed.summary), tone=tone)


def drift(record: Drift, most_steps: int) -> Bullet:
    steps = first([*map(drift_step, record.steps)], most_steps)
    return Bullet(f"Value of {drift_title(record)}", details=[steps], tone="known" if record.expected else "bad")


def drift_title(record: Drift) -> str:
    kind = record.kind if record.expected else f"unexpected {record.kind}"
    return f"{record.target}, {record.check}, {record.name}: {kind}"


def drift_step(step: DriftStep) -> str:
    """Describe a step as the end of a sentence, such as `changes by 1 with lib 1.9 to 1.10 (from 1 to 2)`."""
    moves = [f"{name} {old or 'absent'} to {new or 'absent'}" for name, (old, new) in step.changed.items()]
    size = "changes" if step.difference is None else f"changes by {step.difference:.3g}"
    where = f"with {listing(moves, 8)}" if moves else f"from {step.before} to {step.after}"
    return f"{size} {where}" + (f" ({step.values})" if step.values else "")
