"""The lines that bisect and bounds end with, each as text and its style on a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pinproof.report.escape import terminal_line


def section(heading: str, lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    if lines:
        yield "", ""
        yield terminal_line(heading), "heading"
        yield from ((f"  {terminal_line(line)}", "") for line in lines)


def closing(headline: str, folder: Path) -> Iterator[tuple[str, str]]:
    yield "", ""
    yield terminal_line(f"Report: {folder / 'report.html'}"), ""
    yield terminal_line(headline), "heading"
