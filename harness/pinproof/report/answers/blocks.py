"""What an answer is made of. A block holds plain text, which only the renderer escapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pinproof.model.results import Result
from pinproof.report.plot import Curves
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.algorithms.delta_debugging import VersionChange


class Code(str):
    """Text to show as code, such as a failure's message."""


class Copyable(Code):
    """A command or a requirement to copy, so it is never shortened."""


class WebLink(Code):
    """An address, which becomes a link only if it leads to a web page."""


class Marked(str):
    """An entry of a table that the page makes stand out."""


@dataclass(frozen=True)
class Bullet:
    text: str
    # A failure's message, or something to copy. It is shown as code.
    quoted: str = ""
    # The address of a known issue.
    url: str | None = None
    # The names of checks, and the user's own lines at which they failed.
    checks: str = ""
    places: str = ""
    # A remark in brackets, such as how often it failed.
    aside: str = ""
    culprit: str = ""
    details: Sequence[Block] = ()

    @property
    def pieces(self) -> list[tuple[str, str, str]]:
        """Each part of the line between the punctuation that goes before and after it, which needs no escaping."""
        pieces = [
            ("", self.text, ""),
            (" ", Code(self.checks), ""),
            (" at ", Code(self.places), ""),
            (": ", self.quoted if isinstance(self.quoted, Code) else Code(self.quoted), ""),
            (" (", self.aside, ")"),
            (" (known issue: ", WebLink(self.url or ""), ")"),
            (". Caused by ", self.culprit, "."),
        ]
        return [piece for piece in pieces if piece[1]]

    def __str__(self) -> str:
        return "".join(map("".join, self.pieces))


@dataclass(frozen=True)
class ProbeTile:
    result: Result
    number: int
    verdict: Verdict
    label: str


TableRow = Sequence[str | Sequence[Result | ProbeTile | None]]


@dataclass(frozen=True)
class FactTable:
    """A list in a row is drawn as tiles that open their cells. Text drops them, so there they must come last."""

    header: Sequence[str]
    rows: Sequence[TableRow]
    # The columns are a package's releases, and the header begins with the package.
    is_release_line: bool = False


@dataclass(frozen=True)
class Excerpt:
    number: int
    source: str


@dataclass(frozen=True)
class SideBySide:
    """The value on each side of a comparison, or None on a side that has none. `part` names what differs in it."""

    base: str | None
    head: str | None
    part: str


@dataclass(frozen=True)
class Variants:
    """What the page shows, and what the terminal and Markdown show in its place."""

    page: Sequence[Block] = ()
    text: Sequence[Block] = ()


@dataclass(frozen=True)
class Anchored:
    """A heading, with the id that its section has on the page."""

    text: str
    id: str


Block = str | VersionChange | Bullet | FactTable | Excerpt | SideBySide | Curves | Variants
# The blocks under each heading. A section with nothing to show is left out.
Sections = dict[str | Anchored, Sequence[Block]]


def first(blocks: Sequence[Block], most: int) -> Variants:
    """Only the page has room for all of a long list."""
    more = [f"and {len(blocks) - most:,} more, on the page"] if blocks[most:] else []
    return Variants(page=blocks, text=[*blocks[:most], *more])
