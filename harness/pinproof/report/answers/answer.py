"""The one form in which every search answers, and how it is written and shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pinproof.base.errors import Exit
from pinproof.base.terminal import terminal_line
from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import Run
from pinproof.report.overview import Overview
from pinproof.report.terminal import near
from pinproof.report.write import write_reports


@dataclass(frozen=True)
class Answer:
    headline: str
    # The lines under each heading. A line that begins with two spaces belongs to the one before it.
    sections: Mapping[str, Sequence[object]]
    # What --json prints.
    document: Mapping[str, object]
    code: Exit
    # Files for the report folder, by name. They take the place of the run's own reports of that name.
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    # The results to write the usual reports for.
    run: Run | None = None
    # A grid to draw above the sections, and the lines that go under it.
    drawing: Overview | None = None
    caption: Sequence[str] = ()
    # Text for another program to read, which is printed in place of the sections.
    emitted: str | None = None


def write(answer: Answer, folder: ReportFolder) -> None:
    if answer.run:
        write_reports(Overview(answer.run), folder)
    for name, content in answer.files.items():
        folder.write(name, content)


def show(answer: Answer, folder: Path) -> None:
    """The answer comes first. It is said again at the end, by which time it may have left the screen."""
    headline = terminal_line(answer.headline), "heading"
    lines = [*_styled_lines(answer, folder), headline]
    if answer.drawing is None:
        print("\n".join(text for text, _ in (headline, *lines)))
    else:
        from pinproof.report import console  # Importing rich takes time, and only a drawing needs it.

        console.show(answer.drawing, lines, above=[headline])


def _styled_lines(answer: Answer, folder: Path) -> Iterator[tuple[str, str]]:
    yield from ((terminal_line(line), "quiet") for line in answer.caption)
    for heading, lines in answer.sections.items():
        if lines:
            yield from [("", ""), (terminal_line(heading), "heading")]
            yield from (("  " * (1 + line.startswith("  ")) + terminal_line(line), "") for line in map(str, lines))
    yield from [("", ""), (terminal_line(f"Report: {near(folder / 'report.html')}"), "")]
