"""The one form in which every search answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pinproof.base.errors import Exit
from pinproof.model.results import Run
from pinproof.report.answers.blocks import Sections
from pinproof.report.overview import Overview


@dataclass(frozen=True)
class AnswerPage:
    """A search's own report.html, which takes the place of the run's. The document goes beside it as COMMAND.json."""

    command: str
    # The cells that the page can open.
    run: Run
    # Whether it also has the grids and the failures of those cells.
    has_grids: bool = False


@dataclass(frozen=True)
class Answer:
    headline: str
    sections: Sections
    # What --json prints.
    document: Mapping[str, object]
    code: Exit
    page: AnswerPage | None = None
    # The results to write the usual reports for.
    run: Run | None = None
    # Further files for the report folder, by name.
    files: Mapping[str, str] = field(default_factory=dict)
    # A grid to draw above the sections, and the lines that go under it.
    drawing: Overview | None = None
    caption: Sequence[str] = ()
    # Text for another program to read, which is printed in place of the sections.
    emitted: str | None = None
