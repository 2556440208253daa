"""Writes every report of a run into one folder."""

from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import encode
from pinproof.report import html, junit, markdown, svg
from pinproof.report.overview import Overview


def write_reports(view: Overview, folder: ReportFolder) -> None:
    # Write results.json first, since every other report can be made again from it.
    folder.write("results.json", encode(view.run))
    for name, module in {"report.md": markdown, "report.html": html, "junit.xml": junit, "grid.svg": svg}.items():
        folder.write(name, module.render(view))
