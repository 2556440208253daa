"""Finds the cells of a grid that metadata forbids, a range at a time.

Most pairs of two coupled packages are forbidden, and asking the resolver about each takes longer than running the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from packaging.version import Version

from pinproof.base.errors import CouldNotTell
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.search.prober import Prober
from pinproof.search.releases import releases

# Given some releases of one package, returns one that can be installed, or the reason why none can.
Ask = Callable[[Sequence[Version]], Version | NotRun]

# Fewer releases are as quickly tried one by one, and each then gets a reason of its own.
_FEWEST = 4


def forbidden_in(versions: Sequence[Version], ask: Ask) -> dict[Version, NotRun]:
    """Find forbidden versions in an ascending list. Some may be missed, but an allowed one is never returned.

    A resolver takes the newest version that it can, so one more question often rules out all those above its choice.
    """
    if len(versions) < _FEWEST:
        return {}
    answer = ask(versions)
    if isinstance(answer, NotRun):
        return dict.fromkeys(versions, answer) if answer.outcome == "conflict" else {}
    above, below = [v for v in versions if v > answer], [v for v in versions if v < answer]
    found = forbidden_in(above, ask)
    # What metadata allows is mostly one stretch, so look for its lower end in ever longer strides.
    stride = _FEWEST
    while len(below := below[:-stride]) >= _FEWEST:
        if isinstance(answer := ask(below), NotRun):
            return found | (dict.fromkeys(below, answer) if answer.outcome == "conflict" else {})
        stride *= 2
    return found


def forbidden_cells(prober: Prober, cells: Sequence[Cell], axes: Sequence[str]) -> dict[str, NotRun]:
    """The refusals by cell id. Each row of cells along the longest axis is asked about on its own."""
    axis = max(axes, key=lambda name: len({cell.pins[name] for cell in cells}))
    pipeline = prober.pipeline
    rows: dict[str, dict[Version, Cell]] = defaultdict(dict)
    try:
        index = pipeline.index.within(cells[0].request.needs.sources) if cells else pipeline.index
        for python in {cell.python for cell in cells}:
            # The resolver skips any other release in a range, so the range's conflict says nothing about it.
            offered = set(map(Version, releases(index, axis, pythons=[pipeline.python(python)])))
            for cell in cells:
                if cell.python == python and (version := Version(cell.pins[axis])) in offered:
                    rows[cell.opened({axis: ""}).id][version] = cell
    except CouldNotTell:
        return {}  # Each cell reports this error when it is locked.

    def in_row(row: dict[Version, Cell]) -> dict[str, NotRun]:
        def ask(versions: Sequence[Version]) -> Version | NotRun:
            found = prober.newest(row[versions[0]], {axis: [*map(str, versions)]})
            return found if isinstance(found, NotRun) else Version(found[axis])

        return {row[version].id: why for version, why in forbidden_in(sorted(row), ask).items()}

    return {name: why for found in pipeline.in_parallel(in_row, rows.values()) for name, why in found.items()}
