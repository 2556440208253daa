"""Writes every report of a run into one folder."""

from __future__ import annotations

from pathlib import Path

from pinproof.files import write_atomically
from pinproof.report import html, junit, markdown, svg
from pinproof.report.view import View
from pinproof.results import Run, encode


def write_reports(run: Run, folder: Path, baseline: Run | None) -> None:
    # First, since all the others can be made again from it.
    write_atomically(folder / "results.json", encode(run))
    view = View(run, baseline)
    write_atomically(folder / "report.md", markdown.render(view))
    write_atomically(folder / "report.html", html.render(view))
    write_atomically(folder / "junit.xml", junit.render(view))
    write_atomically(folder / "grid.svg", svg.render(view))
