"""Writes every report of a run into one folder."""

from __future__ import annotations

from collections.abc import Callable

from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import Run, encode
from pinproof.report import html, junit, markdown, svg
from pinproof.report.view import View

_RENDERERS: dict[str, Callable[[View], str | bytes]] = {
    "report.md": markdown.render,
    "report.html": html.render,
    "junit.xml": junit.render,
    "grid.svg": svg.render,
}


def write_reports(run: Run, folder: ReportFolder, baseline: Run | None) -> None:
    # First, since all the others can be made again from it.
    folder.write("results.json", encode(run))
    view = View(run, baseline)
    for name, render in _RENDERERS.items():
        folder.write(name, render(view))
