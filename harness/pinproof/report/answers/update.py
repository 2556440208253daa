"""The answers of `pinproof check` and `pinproof bump`: a few titled lists, as a comment or on the terminal."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pinproof.judge import drift
from pinproof.judge.update import Remark
from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import SCHEMA, WHOLE_CELL, Result, Run
from pinproof.report import escape, summary
from pinproof.report.answers import common as answers
from pinproof.report.write import write_reports

COMMENT = "comment.md"
# With these, a comment stays far below GitHub's 65,536 characters.
_MOST_ITEMS, _LONGEST = 12, 300
# Each package that is shown is an axis of the report's grid.
_MOST_AXES = 4


@dataclass(frozen=True)
class Item:
    text: str
    # Words of a failure, shown as code.
    quoted: str = ""
    url: str | None = None
    # Shown as code too, so that a name can be copied.
    checks: str = ""

    def __str__(self) -> str:
        said = ": ".join(filter(None, [f"{self.text} {self.checks}".rstrip(), self.quoted]))
        return said + (f" (known issue: {self.url})" if self.url else "")


@dataclass(frozen=True)
class Answer:
    headline: str
    sections: dict[str, Sequence[Item]]


def items(remarks: Sequence[Remark]) -> list[Item]:
    """One for each cause, since a failed import takes every check with it."""
    groups: dict[tuple[str, str, str, str | None], list[str]] = {}
    for remark in remarks:
        checks = groups.setdefault((remark.result.target, remark.setting, remark.said, remark.url), [])
        checks += [remark.check] if remark.check not in (WHOLE_CELL, *checks) else []
    return [
        Item(f"{target} ({setting})", said, url, summary.listing(checks, 2))
        for (target, setting, said, url), checks in groups.items()
    ]


def document(remark: Remark) -> dict[str, object]:
    result = remark.result
    return {
        "target": result.target,
        "python": result.python,
        "device": result.device,
        "check": None if remark.check == WHOLE_CELL else remark.check,
        "old_files": remark.files == "old",
        "outcome": remark.outcome,
        "signature": remark.said,
        "url": remark.url,
    }


def device_note(results: Sequence[Result]) -> list[str]:
    simulated = sorted({result.target for result in results if result.device == "simulated"})
    if not simulated:
        return []
    return [f"CUDA was simulated for {', '.join(simulated)}: on the CPU, checking only which device each tensor is on."]


def write(
    answer: Answer,
    results: Sequence[Result],
    names: Collection[str],
    command: Sequence[str],
    created: str,
    folder: ReportFolder,
) -> None:
    """`names` are the packages that tell the results apart, the most telling first."""
    shown = list(dict.fromkeys(names))[:_MOST_AXES]
    pins = {r.id: {**r.pins, **{name: r.packages[name] for name in shown if name in r.packages}} for r in results}

    def labelled(result: Result) -> Result:
        writer = f"{result.target}-py{result.id.rpartition('+py')[2]}"
        written_by = None if result.writer is None else pins.get(writer, result.writer)
        # No `run` command plans these cells.
        return replace(result, pins=pins[result.id], writer=written_by, reproduce=shlex.join(command))

    listed = list(map(labelled, results))
    write_reports(Run(schema=SCHEMA, results=listed, created=created, drift=drift.compare(listed)), folder, None)
    folder.write(COMMENT, "\n".join(_comment(answer)) + "\n")


def _comment(answer: Answer) -> Iterator[str]:
    yield f"### pinproof: {escape.markdown(escape.shorten(answer.headline, _LONGEST))}"
    for heading, listed in answer.sections.items():
        if listed:
            yield f"\n**{heading}**\n"
            yield from (f"- {_markdown(item)}" for item in listed[:_MOST_ITEMS])
            yield from [f"- and {len(listed) - _MOST_ITEMS:,} more"] * (len(listed) > _MOST_ITEMS)


def _markdown(item: Item) -> str:
    text = escape.markdown(escape.shorten(item.text, _LONGEST))
    text += f" {escape.markdown_code(escape.shorten(item.checks, _LONGEST))}" if item.checks else ""
    quoted = f": {escape.markdown_code(escape.shorten(item.quoted, _LONGEST))}" if item.quoted else ""
    return text + quoted + (f" (known issue: {escape.markdown_link(item.url)})" if item.url else "")


def show(answer: Answer, folder: Path) -> None:
    lines = [
        line for heading, listed in answer.sections.items() for line, _ in answers.section(heading, [*map(str, listed)])
    ]
    lines += [line for line, _ in answers.closing(answer.headline, folder)]
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))
