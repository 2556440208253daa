"""grid.svg: every target's grid as one picture, for a README."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pinproof.report import escape
from pinproof.report.grid import Grid
from pinproof.report.marks import Mark, cell_mark
from pinproof.report.overview import Overview, TargetSummary

_WIDTH = 1000
_MARGIN = 16
_LINE = 18
_CELL = 24
# Text cannot be measured without its font, but a monospace character is at most 0.62 of the font's size wide.
_CHARACTER = 7
_STYLE = """
text { font: 11px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; fill: #1f2328 }
.name { font-weight: bold } .faint { fill: #59636e } .middle { text-anchor: middle }
.symbol { font: bold 13px system-ui, "DejaVu Sans", sans-serif; text-anchor: middle }
.page { fill: #fff } .rule { fill: #d1d9e0 }
.good rect { fill: #c4ecd0 } .good text { fill: #0b4f22 }
.known rect { fill: #fbdf8f } .known text { fill: #553b00 }
.bad rect { fill: #c5221f } .wrong rect { fill: #7d32b8 } .bad text, .wrong text { fill: #fff }
.odd rect { fill: #c3e0ff } .odd text { fill: #073b7a }
.quiet rect { fill: #e6e9ed } .empty rect { fill: none; stroke: #e6e9ed }
.quiet text, .empty text { fill: #59636e }
"""


@dataclass(frozen=True)
class _Box:
    """A drawing whose top left corner is at the origin."""

    width: int
    height: int
    content: str


def render(view: Overview) -> str:
    notes = [f"{view.counts}. {view.gaps}".rstrip(), *view.grid_notes]
    panels = _flow(map(_target, view.targets), 40, 22)
    keys = _flow(map(_key, view.legend), 16, 2)
    body = _stack([panels, keys, _stack([_line(note, "faint") for note in notes], 0)], 12)
    width, height = body.width + 2 * _MARGIN, body.height + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">\n'
        f"<title>Which versions work. {escape.xml(view.counts)}.</title>\n"
        f'<style>{_STYLE}</style>\n<rect class="page" width="{width}" height="{height}" rx="6"/>\n'
        f"{_at(body, _MARGIN, _MARGIN)}</svg>\n"
    )


def _target(target: TargetSummary) -> _Box:
    tables = []
    for grid in target.grids:
        room = (_WIDTH - sum(_label_widths(grid))) // _column_width(grid)
        tables.append(_stack([_line(grid.caption, "faint"), *map(_table, grid.sliced(room))], 2))
    body = _flow(tables, 28, 10)
    rule = _Box(body.width, 3, f'<rect class="rule" width="{body.width}" height="1"/>')
    return _stack([_line(target.name, "name"), rule, body], 0)


def _table(grid: Grid) -> _Box:
    labels, step = _label_widths(grid), _column_width(grid)
    left, top = sum(labels), 0
    parts = []
    for axis, values in grid.headings():
        parts.append(_text(axis, left - _width(axis) - 6, top, "faint"))
        x = left
        for value, span in values:
            parts.append(_text(value, x + span * step // 2 - 1, top, "middle"))
            if span > 1:
                parts.append(f'<rect class="rule" x="{x}" y="{top + 16}" width="{span * step - 2}" height="1"/>')
            x += span * step
        top += _LINE
    for row in grid.rows:
        for index, text in enumerate(grid.row_label(row)):
            parts.append(_text(text, sum(labels[:index]), top + 2))
        for index, result in enumerate(grid.line(row)):
            parts.append(_tile(cell_mark(result), left + index * step, top, step - 2, grid.share(result)))
        top += _CELL
    return _Box(left + step * len(grid.columns), top, "\n".join(parts))


def _label_widths(grid: Grid) -> list[int]:
    """The width of each row axis, followed by the extra width that the names of the column axes need."""
    widths = [max(map(_width, texts)) + 8 for texts in zip(*map(grid.row_label, grid.rows), strict=True)]
    return [*widths, max([0, *(_width(axis) + 8 - sum(widths) for axis in grid.column_axes)])]


def _column_width(grid: Grid) -> int:
    return max(
        [24 + grid.longest_share * _CHARACTER, 32, *(_width(value) + 6 for column in grid.columns for value in column)]
    )


def _key(mark: Mark) -> _Box:
    return _Box(30 + _width(mark.label), _CELL, _tile(mark, 0, 0, 24) + _text(mark.label, 30, 2))


def _tile(mark: Mark, x: int, y: int, width: int, passing: str = "") -> str:
    fraction = _text(passing, x + (width - _width(passing)) // 2 + 7, y + 2) if passing else ""
    return (
        f'<g class="{mark.tone}"><rect x="{x}" y="{y}" width="{width}" height="{_CELL - 2}" rx="3"/>'
        f"{_text(mark.symbol, x + (width - _width(passing)) // 2, y + 3, 'symbol')}{fraction}</g>"
    )


def _line(text: str, style: str) -> _Box:
    return _Box(_width(text), _LINE, _text(text, 0, 0, style))


def _text(text: str, x: int, top: int, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f'<text{attribute} x="{x}" y="{top + 13}">{escape.xml(text)}</text>'


def _width(text: str) -> int:
    return len(text) * _CHARACTER


def _flow(boxes: Iterable[_Box], gap: int, leading: int) -> _Box:
    """Lay the boxes out from left to right, and start a new row when the width is used up."""
    rows: list[_Box] = []
    for box in boxes:
        if rows and rows[-1].width + gap + box.width <= _WIDTH:
            row = rows.pop()
            x = row.width + gap
            box = _Box(x + box.width, max(row.height, box.height), row.content + _at(box, x, 0))
        rows.append(box)
    return _stack(rows, leading)


def _stack(boxes: Sequence[_Box], gap: int) -> _Box:
    parts, y = [], 0
    for box in boxes:
        parts.append(_at(box, 0, y))
        y += box.height + gap
    return _Box(max((box.width for box in boxes), default=0), max(0, y - gap), "".join(parts))


def _at(box: _Box, x: int, y: int) -> str:
    return f'<g transform="translate({x} {y})">{box.content}</g>\n' if x or y else box.content
