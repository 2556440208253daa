"""Turns an answer into terminal text, Markdown and HTML, and escapes its text for each."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import encode
from pinproof.report import escape, html
from pinproof.report.answers import blocks
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.blocks import (
    Anchored,
    Block,
    Bullet,
    Code,
    Copyable,
    FactTable,
    Sections,
    SideBySide,
    Variants,
    WebLink,
)
from pinproof.report.overview import Overview
from pinproof.report.plot import Curves
from pinproof.report.terminal import BLANK, StyledLine, report_line, styled
from pinproof.report.write import write_reports

# These limits keep a comment far below GitHub's 65,536 characters.
_MOST_ITEMS, _LONGEST, _LONGEST_COMMAND = 12, 300, 8000
# How deeply a line is nested, and the line.
_Nested = tuple[int, Bullet]


def write(answer: Answer, folder: ReportFolder) -> None:
    if answer.run:
        write_reports(Overview(answer.run), folder)
    for name, content in answer.files.items():
        folder.write(name, content)
    if page := answer.page:
        folder.write(f"{page.command}.json", encode(answer.document))
        folder.write("report.html", _page(answer, answer.drawing or Overview(page.run)))


def show(answer: Answer, folder: Path) -> None:
    """The headline is said again at the end, by which time it may have left the screen."""
    headline = styled(0, answer.headline, "heading")
    caption = (styled(0, line, "quiet") for line in answer.caption)
    lines = [*caption, *terminal(answer.sections), BLANK, styled(0, report_line(folder)), headline]
    if answer.drawing is None:
        print("\n".join(text for text, _ in (headline, *lines)))
    else:
        from pinproof.report import console  # Importing rich takes time, and only a drawing needs it.

        console.show(answer.drawing, lines, above=[headline])


def terminal(sections: Sections) -> Iterator[StyledLine]:
    for heading, lines in _text_sections(sections):
        yield from [BLANK, styled(0, heading, "heading")]
        yield from (styled(1 + depth, str(line)) for depth, line in lines)


def markdown(answer: Answer) -> str:
    written = [f"### pinproof: {_markdown(answer.headline)}"]
    for heading, lines in _text_sections(answer.sections):
        written.append(f"\n**{_markdown(heading)}**\n")
        for depth, line in lines[:_MOST_ITEMS]:
            pieces = (before + _markdown(text) + after for before, text, after in line.pieces)
            written.append(f"{'  ' * depth}- {''.join(pieces)}")
        written += [f"- and {len(lines) - _MOST_ITEMS:,} more"] if lines[_MOST_ITEMS:] else []
    return "\n".join(written) + "\n"


def _page(answer: Answer, view: Overview) -> str:
    """answer.html has the markup of each kind of block."""
    shown = [(_anchored(heading), kept) for heading, listed in answer.sections.items() if (kept := _on_page(listed))]
    return html.render(view, "answer.html", answer=answer, sections=shown, blocks=blocks, on_page=_on_page)


def _on_page(listed: Sequence[Block]) -> list[Block]:
    return [each for block in listed for each in (_on_page(block.page) if isinstance(block, Variants) else [block])]


def _anchored(heading: str | Anchored) -> Anchored:
    return Anchored(heading, "") if isinstance(heading, str) else heading


def _text_sections(sections: Sections) -> Iterator[tuple[str, list[_Nested]]]:
    for heading, listed in sections.items():
        if lines := list(_lines(listed, 0)):
            yield _anchored(heading).text, lines


def _lines(listed: Sequence[Block], depth: int) -> Iterator[_Nested]:
    for block in listed:
        match block:
            case Bullet():
                yield depth, block
                yield from _lines(block.details, depth + 1)
            case Variants():
                yield from _lines(block.text, depth)
            case SideBySide(base, head, part):
                sides = (("base", base), ("head", head))
                yield from ((depth, Bullet(side + part, shown)) for side, shown in sides if shown is not None)
            case FactTable(header, rows):
                texts = [[entry for entry in row if isinstance(entry, str)] for row in (header, *rows)]
                widths = [max(map(len, column)) for column in zip(*texts, strict=False)]
                yield from ((depth, Bullet(Code("  ".join(map(str.ljust, row, widths))))) for row in texts)
            case blocks.Excerpt() | Curves():
                pass  # Only the page has room for these.
            case _:
                yield depth, Bullet(block if isinstance(block, str) else str(block))


def _markdown(text: str) -> str:
    if isinstance(text, WebLink):
        return escape.markdown_link(text)
    if isinstance(text, Copyable):
        return escape.markdown_code(text) if len(text) <= _LONGEST_COMMAND else "See the command in the job's output."
    return (escape.markdown_code if isinstance(text, Code) else escape.markdown)(escape.shorten(text, _LONGEST))
