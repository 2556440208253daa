"""Draws grids and styled lines. A pipe gets the same text without its colours."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.align import AlignMethod
from rich.console import Console
from rich.text import Text

from pinproof.base.terminal import terminal_line
from pinproof.report.grid import Grid
from pinproof.report.marks import Mark, cell_mark
from pinproof.report.overview import Overview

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
# A log has no width of its own, and CI services show about this much.
_PIPE_WIDTH = 120


def drawn(above: Iterable[tuple[str, str]], view: Overview, below: Iterable[tuple[str, str]]) -> str:
    """The grids between two runs of lines, each line with its tone."""
    console = Console()
    width = shutil.get_terminal_size((_PIPE_WIDTH, 0)).columns
    grids = _drawing(view, width, unicode=console.encoding.startswith("utf"))
    before, after = ([Text(line, _STYLES.get(tone, "")) for line, tone in lines] for lines in (above, below))
    # rich does not do the printing, since on a closed pipe it exits with 1, which means a finding.
    with console.capture() as captured:
        # The terminal folds a long line itself, so a command can be copied whole and no version is cut short.
        console.print(Text("\n").join([*before, *grids, *after]), soft_wrap=True, end="")
    return captured.get()


def _drawing(view: Overview, width: int, unicode: bool) -> Iterator[Text]:
    for target in view.targets:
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
    if view.targets:
        yield Text()
        keys = (Text.assemble(_symbol(mark, unicode), " ", mark.label) for mark in view.legend)
        yield Text("   ").join(keys)
    yield from (_text(note, "quiet") for note in view.grid_notes)


def _table(grid: Grid, unicode: bool) -> list[Text]:
    axes = enumerate(grid.column_axes)
    lines = [[_text(axis, "quiet"), *(_text(column[depth]) for column in grid.columns)] for depth, axis in axes]
    for row, label in zip(grid.rows, _row_labels(grid), strict=True):
        lines.append([label, *(_symbol(cell_mark(result), unicode, grid.share(result)) for result in grid.line(row))])
    return _aligned(lines, "right", "center", _GAP, indent=_GAP)


def _packed(grid: Grid, width: int) -> list[Text]:
    """A heat map with each column's version written downwards. Empty if even that is too wide."""
    if (len(grid.row_axes), len(grid.column_axes)) != (1, 1):
        return []
    parts = zip_longest(*(version.split(".") for (version,) in grid.columns), fillvalue="")
    lines = [[*map(_text, ["", *texts])] for texts in parts]
    lines += [[_text(row[0]), *(_symbol(cell_mark(result), True) for result in grid.line(row))] for row in grid.rows]
    packed = _aligned(lines, "right", "right", 1, indent=_GAP)
    note = _text(f"Rows: {grid.row_axes[0]}. Columns: {grid.column_axes[0]}, each read downwards.", "quiet")
    return [note, *packed] if packed[0].cell_len <= width else []


def _row_labels(grid: Grid) -> list[Text]:
    return _aligned([[*map(_text, grid.row_label(row))] for row in grid.rows], "left", "left", _GAP)


def _aligned(lines: list[list[Text]], first: AlignMethod, others: AlignMethod, gap: int, indent: int = 0) -> list[Text]:
    """Join the texts of each line so that they stand in columns. The first column has an alignment of its own."""
    for index, column in enumerate(zip(*lines, strict=True)):
        width = max(text.cell_len for text in column)
        for text in column:
            text.align(others if index else first, width)
    return [Text(" " * indent) + Text(" " * gap).join(line) for line in lines]


def _room(grid: Grid, width: int) -> int:
    """How many of the grid's columns fit in this width."""
    margin = max([_row_labels(grid)[0].cell_len, *map(len, grid.column_axes)])
    column = max([grid.longest_share + 2, *(len(value) for label in grid.columns for value in label)])
    return (width - margin - _GAP) // (column + _GAP)


def _symbol(mark: Mark, unicode: bool, passing: str = "") -> Text:
    return _text(f"{mark.symbol if unicode else mark.key} {passing}".rstrip(), mark.tone)


def _text(text: str, style: str = "") -> Text:
    return Text(terminal_line(text), _STYLES.get(style, ""))
