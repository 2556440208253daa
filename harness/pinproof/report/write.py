"""Writes every report of a run into one folder."""

from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import encode
from pinproof.report import html, junit, markdown, svg
from pinproof.report.view import View


def write_reports(view: View, folder: ReportFolder) -> None:
    # Write results.json first, since every other report can be made again from it.
    folder.write("results.json", encode(view.run))
    for name, module in {"report.md": markdown, "report.html": html, "junit.xml": junit, "grid.svg": svg}.items():
        folder.write(name, module.render(view))
