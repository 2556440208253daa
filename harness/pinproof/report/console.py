"""Draws grids and styled lines on a real terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pinproof.report import escape, summary
from pinproof.report.grid import Grid, has_unpinned
from pinproof.report.marks import Mark, cell_mark

_STYLES = {
    "bad": "bold red",
    "wrong": "bold magenta",
    "odd": "bold cyan",
    "known": "yellow",
    "good": "green",
    "quiet": "dim",
    "empty": "dim",
    "heading": "bold",
}
# What a table adds to each column: padding and a gap.
_GUTTER = 2


def show(targets: Sequence[summary.Target], lines: Iterable[tuple[str, str]]) -> None:
    console = Console()

    def say(text: Text) -> None:
        # The terminal folds a long line itself, so that a command can be copied whole.
        plain = text.plain.encode(console.encoding, "replace").decode(console.encoding)
        console.print(Text(plain, text.style, spans=text.spans), soft_wrap=True)

    for target in targets:
        say(Text())
        say(_text(": ".join(filter(None, [target.name, target.title])), "heading"))
        for grid in target.grids:
            say(_text(grid.caption, "quiet"))
            for part in _fitted(grid, console.width):
                console.print(_table(part, console.encoding))
    if targets:
        say(Text())
        keys = (Text.assemble(_symbol(m, console.encoding), " ", m.label) for m in summary.legend(targets))
        say(Text("   ").join(keys))
    if has_unpinned(grid for target in targets for grid in target.grids):
        say(_text(summary.UNPINNED_NOTE, "quiet"))
    for line, style in lines:
        say(Text(line, _STYLES.get(style, "")))


def _fitted(grid: Grid, width: int) -> list[Grid]:
    """The grid as it is, on its side, or else in slices of columns."""
    grid = next((way for way in (grid, grid.transposed()) if _room(way, width) >= len(way.columns)), grid)
    return grid.sliced(_room(grid, width))


def _room(grid: Grid, width: int) -> int:
    """How many of its columns fit."""
    labels = sum(_widest(texts) for texts in zip(grid.row_axes, *grid.rows, strict=True))
    column = _widest(value for label in grid.columns for value in label)
    return (width - labels - _widest(grid.column_axes)) // column


def _widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=1) + _GUTTER


def _table(grid: Grid, encoding: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), header_style="")
    for axis in grid.row_axes:
        table.add_column(_text(axis, "heading"))
    for column in grid.columns:
        table.add_column(Text("\n").join(map(_text, column)), justify="center")
    table.add_column(Text("\n").join(_text(axis, "heading") for axis in grid.column_axes))
    table.show_header = bool(grid.row_axes or grid.column_axes)
    for row in grid.rows:
        table.add_row(*map(_text, row), *(_symbol(cell_mark(cell), encoding) for cell in grid.line(row)))
    return table


def _symbol(mark: Mark, encoding: str) -> Text:
    return _text(mark.symbol if encoding.startswith("utf") else mark.key, mark.tone)


def _text(text: str, style: str = "") -> Text:
    return Text(escape.terminal_line(text), _STYLES.get(style, ""))
