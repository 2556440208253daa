"""Draws grids and styled lines on a real terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from pinproof.base.terminal import terminal_line
from pinproof.report import summary
from pinproof.report.grid import Grid
from pinproof.report.marks import Mark, cell_mark, share
from pinproof.report.view import View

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
_GAP = 2


def show(view: View, below: Iterable[tuple[str, str]], above: Iterable[tuple[str, str]] = ()) -> None:
    console = Console()
    drawn = _drawing(view, console.width, unicode=console.encoding.startswith("utf"))
    text = Text("\n").join([*_styled(above), *drawn, *_styled(below)])
    # The terminal folds a long line itself, so a command can be copied whole and no version is cut short.
    console.print(text, soft_wrap=True)


def _styled(lines: Iterable[tuple[str, str]]) -> Iterator[Text]:
    return (Text(line, _STYLES.get(style, "")) for line, style in lines)


def _drawing(view: View, width: int, unicode: bool) -> Iterator[Text]:
    targets = view.targets
    for target in targets:
        yield Text()
        yield _text(": ".join(filter(None, [target.name, target.title])), "heading")
        for grid in target.grids:
            yield _text(grid.caption, "quiet")
            # Use the first layout that fits: the grid itself, its transpose, a packed heat map, or slices of it.
            fitting = (way for way in (grid, grid.transposed()) if _room(way, width) >= len(way.columns))
            chosen = next(fitting, grid)
            if unicode and len(chosen.columns) > 2 * _room(chosen, width) and (packed := _packed(grid, width)):
                yield from packed
                continue
            for part in chosen.sliced(_room(chosen, width)):
                yield from _table(part, unicode)
    if targets:
        yield Text()
        keys = (Text.assemble(_symbol(mark, unicode), " ", mark.label) for mark in summary.legend(targets))
        yield Text("   ").join(keys)
    yield from (_text(note, "quiet") for note in view.notes)


def _table(grid: Grid, unicode: bool) -> Iterator[Text]:
    lines = [
        (_text(axis, "quiet"), [_text(column[depth]) for column in grid.columns])
        for depth, axis in enumerate(grid.column_axes)
    ]
    for row, label in zip(grid.rows, _row_labels(grid), strict=True):
        lines.append((label, [_symbol(cell_mark(result), unicode, share(result)) for result in grid.line(row)]))
    margin = max(label.cell_len for label, _ in lines)
    widths = [max(text.cell_len for text in column) for column in zip(*(c for _, c in lines), strict=True)]
    for label, texts in lines:
        label.align("right", margin + _GAP)
        for text, width in zip(texts, widths, strict=True):
            text.align("center", width)
        yield Text(" " * _GAP).join([label, *texts])


def _packed(grid: Grid, width: int) -> list[Text]:
    """A heat map with each column's version written downwards. Empty if even that is too wide."""
    if (len(grid.row_axes), len(grid.column_axes)) != (1, 1):
        return []
    parts = [[*map(_text, version.split("."))] for (version,) in grid.columns]
    lines = [(_text(""), [*texts]) for texts in zip_longest(*parts, fillvalue=Text())]
    lines += [(_text(row[0]), [_symbol(cell_mark(result), True) for result in grid.line(row)]) for row in grid.rows]
    widths = [max(len(text.plain.strip()) for text in column) for column in zip(*(c for _, c in lines), strict=True)]
    margin = max(label.cell_len for label, _ in lines)
    if margin + _GAP + sum(widths) + len(widths) > width:
        return []
    drawn = [_text(f"Rows: {grid.row_axes[0]}. Columns: {grid.column_axes[0]}, each read downwards.", "quiet")]
    for label, texts in lines:
        cells = (Text(text.plain.strip().rjust(room), text.style) for text, room in zip(texts, widths, strict=True))
        drawn.append(Text(" ").join([Text(label.plain.rjust(margin + _GAP)), *cells]))
    return drawn


def _row_labels(grid: Grid) -> list[Text]:
    rows = [[*map(_text, grid.row_label(row))] for row in grid.rows]
    for column in zip(*rows, strict=True):
        width = max(text.cell_len for text in column)
        for text in column:
            text.align("left", width)
    return [Text(" " * _GAP).join(row) for row in rows]


def _room(grid: Grid, width: int) -> int:
    """How many of the grid's columns fit in this width."""
    margin = max([_row_labels(grid)[0].cell_len, *map(len, grid.column_axes)])
    column = max([grid.longest_share + 2, *(len(value) for label in grid.columns for value in label)])
    return (width - margin - _GAP) // (column + _GAP)


def _symbol(mark: Mark, unicode: bool, passing: str = "") -> Text:
    return _text(f"{mark.symbol if unicode else mark.key} {passing}", mark.tone)


def _text(text: str, style: str = "") -> Text:
    return Text(terminal_line(text), _STYLES.get(style, ""))
