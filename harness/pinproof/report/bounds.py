"""The answer of `pinproof bounds`, on the terminal and as a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pinproof.files import write_atomically
from pinproof.report import answers, escape, html, summary
from pinproof.report.view import View
from pinproof.report.write import write_reports
from pinproof.results import Result, Run
from pinproof.search.measured import Audit, Measured
from pinproof.search.specifiers import Bound

_MOST_CAUSES = 10


@dataclass(frozen=True)
class Answer:
    run: Run
    grid: Measured
    bounds: Sequence[Bound]
    audit: Sequence[Audit]

    @property
    def headline(self) -> str:
        if self.run.partial:
            return "Interrupted, so there are no bounds"
        broken, untested = len(self.grid.points("fail")), len(self.grid.points("untested"))
        noun = {1: "release", 2: "pair"}.get(len(self.grid.axes), "combination")
        ran = broken + len(self.grid.points("pass"))
        said = f"{broken:,} of {summary.count(ran, f'allowed {noun}')} {'is' if broken == 1 else 'are'} broken"
        return (said if ran else f"No {noun} could be tested") + (f"; {untested:,} untested" if untested else "")

    def strip(self, row: Audit) -> list[Result]:
        """The cells behind a row of the audit."""
        return [
            result
            for cells in self.grid.cells.values()
            for result in cells
            if result.checks and result.packages.get(row.package) == row.version
        ]


def write(answer: Answer, folder: Path) -> None:
    write_reports(answer.run, folder, None)
    write_atomically(folder / "report.html", html.render(View(answer.run), "bounds.html", answer=answer))


def show(answer: Answer, folder: Path) -> None:
    # Imported here, since it brings in rich.
    from pinproof.report import console

    view = View(answer.run)
    console.show(view, [(escape.for_terminal(text), style) for text, style in _lines(answer, view, folder)])


def _lines(answer: Answer, view: View, folder: Path) -> Iterator[tuple[str, str]]:
    causes = [cause for cause in view.causes if cause.mark.key != "conflict"]
    yield from answers.section(
        "Causes",
        [
            *(
                f"{summary.count(len(cause.cases), 'cell')}, {cause.mark.label}: {escape.shorten(cause.text, 300)}"
                + "".join(f" ({issue.url})" for issue in cause.issues)
                for cause in causes[:_MOST_CAUSES]
            ),
            *([f"and {len(causes) - _MOST_CAUSES:,} more"] if len(causes) > _MOST_CAUSES else []),
        ],
    )
    yield from answers.section("What works", [*map(str, answer.bounds)] or ["Nothing was seen to pass."])
    yield from answers.section(
        "What each wheel declares",
        [
            f"{row.package} {row.version} declares {row.dependency}{row.declared}; "
            f"works with {row.works or 'none of them'}; {row.broken} of {row.allowed} broken"
            for row in answer.audit
        ],
    )
    yield from answers.closing(f"{answer.headline}.", folder)
