"""Lays grids out in columns of characters, which the terminal prints and grid.svg paints."""

from itertools import zip_longest
from typing import Literal, NamedTuple

from pinproof.base.terminal import terminal_line
from pinproof.report.grid import Grid
from pinproof.report.marks import Mark, cell_mark
from pinproof.report.overview import Overview

_GAP = 2


class Stroke(NamedTuple):
    """A piece of a line, with the spaces that put it in its column."""

    text: str
    tone: str = ""
    # It is a cell's symbol, which a picture puts on a coloured tile.
    is_tile: bool = False


Strokes = list[Stroke]


def fitted(grid: Grid, width: int, unicode: bool) -> list[Strokes]:
    """The first layout that fits: the grid itself, its transpose, a packed heat map, or slices of it."""
    fitting = (way for way in (grid, grid.transposed()) if _room(way, width) >= len(way.columns))
    chosen = next(fitting, grid)
    if unicode and len(chosen.columns) > 2 * _room(chosen, width) and (packed := _packed(grid, width)):
        return packed
    return in_slices(chosen, width, unicode)


def in_slices(grid: Grid, width: int, unicode: bool = True) -> list[Strokes]:
    return [line for part in grid.sliced(_room(grid, width)) for line in _table(part, unicode)]


def key_of(view: Overview, unicode: bool = True, tile_width: int = 1) -> list[Strokes]:
    """What the symbols mean, and what else a reader must know."""
    line: Strokes = []
    for mark in view.legend:
        tile = _symbol(mark, unicode)
        line += [tile._replace(text=tile.text.center(tile_width)), Stroke(f" {mark.label}   ")]
    return [line, *([stroke(note, "quiet")] for note in view.grid_notes)]


def stroke(text: str, tone: str = "") -> Stroke:
    return Stroke(terminal_line(text), tone)


def length(line: Strokes) -> int:
    return sum(len(each.text) for each in line)


def _table(grid: Grid, unicode: bool) -> list[Strokes]:
    axes = enumerate(grid.column_axes)
    lines = [[stroke(axis, "quiet"), *(stroke(column[depth]) for column in grid.columns)] for depth, axis in axes]
    for row, label in zip(grid.rows, _row_labels(grid), strict=True):
        lines.append([Stroke(label), *(_symbol(cell_mark(each), unicode, grid.share(each)) for each in grid.line(row))])
    return _aligned(lines, "^", _GAP)


def _packed(grid: Grid, width: int) -> list[Strokes]:
    """A heat map with each column's version written downwards. Empty if even that is too wide."""
    if (len(grid.row_axes), len(grid.column_axes)) != (1, 1):
        return []
    parts = zip_longest(*(version.split(".") for (version,) in grid.columns), fillvalue="")
    lines = [[*map(stroke, ["", *texts])] for texts in parts]
    lines += [[stroke(row[0]), *(_symbol(cell_mark(result), True) for result in grid.line(row))] for row in grid.rows]
    packed = _aligned(lines, ">", 1)
    note = stroke(f"Rows: {grid.row_axes[0]}. Columns: {grid.column_axes[0]}, each read downwards.", "quiet")
    return [[note], *packed] if length(packed[0]) <= width else []


def _row_labels(grid: Grid) -> list[str]:
    labels = [[*map(terminal_line, grid.row_label(row))] for row in grid.rows]
    widths = [max(map(len, column)) for column in zip(*labels, strict=True)]
    return [(" " * _GAP).join(map(str.ljust, label, widths)) for label in labels]


def _aligned(lines: list[Strokes], align: Literal["^", ">"], gap: int) -> list[Strokes]:
    """Put the strokes in columns. The first column has the labels."""
    margin, *widths = (max(len(each.text) for each in column) for column in zip(*lines, strict=True))
    return [
        [
            label._replace(text=label.text.rjust(_GAP + margin) + " " * (gap - 1)),
            *(it._replace(text=f"{it.text:{align}{width + gap}}") for it, width in zip(cells, widths, strict=True)),
        ]
        for label, *cells in lines
    ]


def _room(grid: Grid, width: int) -> int:
    """How many of the grid's columns fit in this width."""
    margin = max([len(_row_labels(grid)[0]), *map(len, grid.column_axes)])
    column = max([grid.longest_share + 2, *(len(value) for label in grid.columns for value in label)])
    return (width - margin - _GAP - 1) // (column + _GAP)


def _symbol(mark: Mark, unicode: bool, passing: str = "") -> Stroke:
    return Stroke(f"{mark.symbol if unicode else mark.key} {passing}".rstrip(), mark.tone, is_tile=True)
