"""report.md: short enough for a GitHub comment, with the findings first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pinproof.base.phrases import listing
from pinproof.judge import regressions
from pinproof.model.axes import cell_name
from pinproof.model.results import Drift, Result
from pinproof.report import escape, summary
from pinproof.report.advice import Advice
from pinproof.report.causes import SharedCause
from pinproof.report.grid import Grid
from pinproof.report.marks import cell_mark
from pinproof.report.overview import Overview

# A comment holds 65,536 characters. This limit is in bytes, and a text never has more characters than bytes.
LIMIT = 65_000
_LONGEST_TEXT = 500
_CUT_NOTE = "\n\n*{} more left out for size. report.html has everything.*"
# A table wider than this scrolls on GitHub.
_MOST_COLUMNS = 12
_MOST_TARGETS = 10


@dataclass(frozen=True)
class _Section:
    heading: str
    blocks: list[str]
    joint: str = "\n\n"
    # The fraction of the remaining space that this section may take.
    share: float = 1


def render(view: Overview) -> str:
    run, targets, found, changed = view.run, view.targets, view.causes, view.changes
    opening = f"**{_prose(view.verdict)}.** {summary.counts(run.results)}. {summary.gaps(run)}".rstrip()
    if view.baseline:
        opening += f"\n\n{_prose(summary.against(changed, view.baseline_name))}."
        opening += f" {escape.markdown(escape.shorten(view.set_aside, 2000))}" if view.set_aside else ""
    worse = [change for change in changed if change.is_regression]
    other = [change for change in changed if not change.is_regression]
    findings = [_cause(cause) for cause in found if cause.mark.finding]
    sections = [
        # A flood of regressions must leave room for the findings that explain them.
        _Section("## Regressions", [*map(_change, worse)], "\n", share=0.5),
        _Section("## Findings", findings + [_drift(record) for record in run.drift if not record.expected]),
        _Section("## Errors", [_reason(cause) for cause in found if cause.mark.key == "error"], "\n"),
        _Section("## Notes", [f"- {escape.markdown(note)}" for note in summary.notes(run.results)], "\n", share=0.2),
        _Section("## What to install", [_advice(target, view.advice[target.name]) for target in targets], "\n"),
        _Section(f"## Versions\n\n{_legend(view)}", [*_grids(targets)]),
        _Section("## Known issues", [_cause(cause) for cause in found if cause.mark.key == "known"]),
        _Section("## Recorded values", [_drift(record) for record in run.drift if record.expected]),
        _Section("## Other changes", [*map(_change, other)], "\n"),
        _Section("## Did not run", [_reason(cause) for cause in found if cause.mark.tone == "quiet"], "\n"),
    ]
    return _fit(f"# pinproof report\n\n{opening}", [section for section in sections if section.blocks])


def _fit(text: str, sections: Sequence[_Section]) -> str:
    """Fill the space in order. Every section keeps its heading, and says how much of it was cut."""
    frames = [_size(f"\n\n{part.heading}\n\n{_CUT_NOTE.format(len(part.blocks))}") for part in sections]
    room = LIMIT - _size(text) - sum(frames) - 1
    for section in sections:
        allowance = room * section.share
        kept = []
        for block in section.blocks:
            size = _size(block + section.joint)
            if size <= allowance:
                kept.append(block)
                allowance, room = allowance - size, room - size
        text += "\n\n".join(filter(None, [f"\n\n{section.heading}", section.joint.join(kept)]))
        if cut := len(section.blocks) - len(kept):
            text += _CUT_NOTE.format(cut)
    return text + "\n"


def _size(text: str) -> int:
    return len(text.encode())


def _change(change: regressions.CheckChange) -> str:
    where = " ".join(map(_code, filter(None, [cell_name(change.result), change.check])))
    return f"- **{change.kind}** {where}: {_code(change.summary)}"


def _cause(cause: SharedCause) -> str:
    facts = [f"- {_code(target)}: {_prose(span)}" for target, span in cause.spans.items()]
    if len(facts) > _MOST_TARGETS:
        facts[_MOST_TARGETS:] = [f"- and {len(facts) - _MOST_TARGETS:,} more targets"]
    facts += [f"- At {listing([*map(_code, cause.places)], 3)}"] if cause.places else []
    facts += [f"- {_prose(sentence)}" for sentence in cause.suspects]
    facts += [f"- {_code(remark)}" for remark in cause.remarks]
    if cause.checks:
        facts.append(f"- Checks: {listing([*map(_code, cause.checks)], 5)}")
    facts += [f"- {i.label}: {escape.markdown_link(i.url)} {_prose(i.note)}".rstrip() for i in cause.issues]
    command = escape.markdown_block(cause.cases[0].result.reproduce)
    return "\n\n".join([f"**{cause.heading}:** {_code(cause.text)}", "\n".join(facts), command])


def _reason(cause: SharedCause) -> str:
    cells = listing([_code(cell_name(case.result)) for case in cause.cases], 3)
    checks = f", for {listing([*map(_code, cause.checks)], 3)}" if cause.checks else ""
    return f"- **{cause.mark.label}** {_code(cause.text)} in {cells}{checks}"


def _drift(record: Drift) -> str:
    steps = [f"- {_prose(summary.drift_step(step))}" for step in record.steps]
    return "\n".join([f"Value of {_prose(summary.drift_title(record))}", *steps])


def _advice(target: summary.TargetSummary, advice: Sequence[Advice]) -> str:
    lines = [f"- **{_prose(target.name)}**" + (f": {_prose(target.title)}" if target.title else "")]
    for each in advice:
        pins = f"{escape.markdown_code(each.pins)}. " if each.pins else ""
        lines.append(f"  - {each.device}: {pins}{_prose(each.verdict.text)}")
        lines += (f"    - {_prose(caveat.text)}" for caveat in each.caveats)
    return "\n".join(lines)


def _legend(view: Overview) -> str:
    keys = ", ".join(f"`{mark.symbol}` {mark.label}" for mark in summary.legend(view.targets))
    return " ".join([f"{keys}.", *view.notes])


def _grids(targets: Iterable[summary.TargetSummary]) -> Iterator[str]:
    for target in targets:
        heading = f"### {_prose(target.name)}\n\n" + (f"{_prose(target.title)}\n\n" if target.title else "")
        for grid in target.grids:
            yield f"{heading}{_prose(grid.caption)}\n\n{_table(grid)}"
            heading = ""


def _table(grid: Grid) -> str:
    # Markdown has one row of headings, so the side with several axes goes down the page.
    several = len(grid.column_axes) > max(1, len(grid.row_axes))
    if several or len(grid.columns) > max(_MOST_COLUMNS, len(grid.rows)):
        grid = grid.transposed()
    columns = [
        "<br>".join(_prose(f"{axis} {value}") for axis, value in zip(grid.column_axes, column, strict=True))
        for column in grid.columns
    ]
    # Words are clearer than symbols, where there is room for them.
    wordy = len(grid.columns) <= 4
    lines = [
        [*map(_prose, grid.row_axes), *(column or "Outcome" for column in columns)],
        ["---"] * len(grid.row_axes) + ["---" if wordy else ":-:"] * len(columns),
    ]
    for row in grid.rows:
        lines.append([*map(_prose, row), *(_entry(grid, result, wordy) for result in grid.line(row))])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _entry(grid: Grid, result: Result | None, wordy: bool) -> str:
    mark = cell_mark(result)
    return " ".join(filter(None, [mark.symbol, mark.label if wordy else "", grid.share(result)]))


def _code(text: str) -> str:
    return escape.markdown_code(escape.shorten(text, _LONGEST_TEXT))


def _prose(text: str) -> str:
    return escape.markdown(escape.shorten(text, _LONGEST_TEXT))
