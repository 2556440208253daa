"""Writes every report of a run into one folder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from pinproof.files import write_atomically
from pinproof.report import html, junit, markdown, svg
from pinproof.report.view import View
from pinproof.results import Run, encode

_RENDERERS: dict[str, Callable[[View], str | bytes]] = {
    "report.md": markdown.render,
    "report.html": html.render,
    "junit.xml": junit.render,
    "grid.svg": svg.render,
}


def write_reports(run: Run, folder: Path, baseline: Run | None) -> None:
    # First, since all the others can be made again from it.
    write_atomically(folder / "results.json", encode(run))
    view = View(run, baseline)
    for name, render in _RENDERERS.items():
        write_atomically(folder / name, render(view))


def discard_reports(folder: Path) -> None:
    """Else a run that is killed would leave the last run's verdict in its place."""
    for name in ("results.json", *_RENDERERS):
        (folder / name).unlink(missing_ok=True)
