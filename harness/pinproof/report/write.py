"""Writes every report of a run into one folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from pinproof.base.files import write_atomically
from pinproof.model.results import Run, encode
from pinproof.report import html, junit, markdown, svg
from pinproof.report.view import View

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


def discard_reports(folder: Path, inputs: Iterable[str | None] = ()) -> None:
    """Else an earlier command's verdict would lie beside this one's, or stand in for it after a kill.

    The files in `inputs` stay, and so do the locks that bisect's reproduce commands read.
    """
    for name in ("results.json", *_RENDERERS, "comment.md", "bisect.json", "bounds.json"):
        (folder / name).unlink(missing_ok=True)
    kept = {Path(source).resolve() for source in inputs if source}
    for path in (folder / "rollback.txt", folder / "upgrade.txt"):
        if path.is_file() and path.resolve() not in kept and path.read_bytes().startswith(b"# Written by pinproof"):
            path.unlink()
