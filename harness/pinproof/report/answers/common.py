"""What the reports of bisect and bounds share. A line is its text, and its style on a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pinproof.base.terminal import terminal_line


def section(heading: str, lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """A line that begins with two spaces belongs to the one before it."""
    if lines:
        yield "", ""
        yield terminal_line(heading), "heading"
        yield from (("  " * (1 + line.startswith("  ")) + terminal_line(line), "") for line in lines)


def closing(headline: str, folder: Path) -> Iterator[tuple[str, str]]:
    yield "", ""
    yield terminal_line(f"Report: {folder / 'report.html'}"), ""
    yield terminal_line(headline), "heading"
