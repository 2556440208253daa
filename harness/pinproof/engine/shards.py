"""Splits a run for `--shard I/N`. It uses only the plan and the committed locks, so all machines agree."""

import heapq
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pinproof.base.dependencies import from_index
from pinproof.base.errors import InputError
from pinproof.base.files import read_text
from pinproof.lock import committed
from pinproof.plan.cells import Cell, Selection


def parse(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard: {text!r} is not I/N with I from 1 to N. The first of four is 1/4.")
    return int(found[1]), int(found[2])


def take(selection: Selection, number: int, count: int) -> Selection:
    """Keep the cells of one shard. A reading belongs to the same shard as its reader."""
    cells = {cell.id: cell for cell in (*selection.cells, *(reader for reader, _ in selection.readings))}
    parts = split(list(cells.values()), count)
    mine = {cell.id for cell in parts[number - 1]} if number <= len(parts) else set()
    return replace(
        selection,
        cells=[cell for cell in selection.cells if cell.id in mine],
        readings=[pair for pair in selection.readings if pair[0].id in mine],
        is_shard=count > 1,
    )


def split(cells: Sequence[Cell], count: int) -> list[list[Cell]]:
    """Make up to `count` parts of similar size. Cells of one torch build stay together unless a part would be empty."""
    count = min(count, len(cells))
    builds: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    loose: list[Cell] = []
    for cell in sorted(cells, key=lambda cell: cell.id):
        torch = _torch(cell)
        (builds[cell.python, torch] if torch else loose).append(cell)

    blocks = [(-len(block), block[0].id, block) for block in builds.values()]
    heapq.heapify(blocks)
    while len(blocks) + len(loose) < count:
        largest = heapq.heappop(blocks)[2]
        for half in (largest[: len(largest) // 2], largest[len(largest) // 2 :]):
            heapq.heappush(blocks, (-len(half), half[0].id, half))

    parts: list[list[Cell]] = [[] for _ in range(count)]
    loads = [(0, number) for number in range(count)]
    for _, _, block in sorted(blocks):
        load, number = loads[0]
        parts[number] += block
        heapq.heapreplace(loads, (load + len(block), number))
    # Cells without torch even out the parts. Neighbours stay together, since they tend to need the same packages.
    for _ in loose:
        heapq.heapreplace(loads, (loads[0][0] + 1, loads[0][1]))
    rest = iter(loose)
    for load, number in sorted(loads, key=lambda entry: entry[1]):
        parts[number] += itertools.islice(rest, load - len(parts[number]))
    return parts


def _torch(cell: Cell) -> str | None:
    """The cell's torch release, as far as it is known without the index."""
    if "torch" in cell.pins:
        return cell.pins["torch"]
    for wanted in from_index(cell.request.requirements):
        if wanted.name == "torch" and wanted.exact:
            return wanted.exact
    if "torch" in cell.request.locked:
        return cell.request.locked["torch"]
    if cell.request.as_of or not (path := committed.lock_path(cell)).is_file():
        return None
    return " ".join(re.findall(r"(?m)^torch==(\S+)", read_text(path))) or None
