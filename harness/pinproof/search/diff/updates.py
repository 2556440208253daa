"""Looks for differences in behaviour in an update that `check` or `bump` has found to be safe."""

import re
from collections.abc import Collection, Iterator

from pinproof.engine.assemble import Finished
from pinproof.run.job import Job
from pinproof.search.diff import output
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.cost import LEAST_RATIO
from pinproof.search.diff.journal import Journal
from pinproof.search.diff.model import KINDS, Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.prober import Prober
from pinproof.search.update.comparison import UpdateRun
from pinproof_cell._trace._text import comparable

# An ordinary run includes its imports, so only a rise of this many seconds or bytes is worth a closer look.
_LARGE_TIME, _LARGE_MEMORY = 0.5, 50e6
# pytest's last line holds the time that it took, and each cell has folders of its own.
_ALWAYS_DIFFERENT = re.compile(r"(?m)^=+ .* in [\d.]+s.* =+$|(?<![\w.])/[^\s'\":]+")


def compare_behaviour(
    prober: Prober, update: UpdateRun, tolerance: Tolerance, kinds: Collection[Kind], *, follow_hints: bool
) -> list[Comparison]:
    """`kinds` are always compared. With `follow_hints`, so are those that seem to differ in the ordinary runs."""
    comparisons = []
    for pair in update.pairs if update.verdict == "safe" else ():
        old, new = pair.jobs.get(None, (None, None))
        if old and new and pair.changes:
            hinted = set(_hints(prober, old, new, tolerance) if follow_hints else ()).difference(kinds)
            if due := [kind for kind in KINDS if kind in {*kinds, *hinted}]:
                comparisons.append(Comparison(prober.engine, old, new, due, tolerance, optional=hinted).run())
    return comparisons


def _hints(prober: Prober, old: Job, new: Job, tolerance: Tolerance) -> Iterator[Kind]:
    base, head = prober.run_all([old, new])
    logs = [[Journal(output={"": _log(prober, each)})] for each in (base, head)]
    if output.compare(logs[0], logs[1], {""}, tolerance).differences:
        yield from ("output", "warning")
    if head.notes.cpu > max(base.notes.cpu * LEAST_RATIO, base.notes.cpu + _LARGE_TIME):
        yield "time"
    if head.notes.peak > max(base.notes.peak * LEAST_RATIO, base.notes.peak + _LARGE_MEMORY):
        yield "memory"


def _log(prober: Prober, run: Finished) -> str:
    folder = prober.engine.settings.out
    text = (folder.path / run.result.log).read_text("utf-8") if folder and run.result.log else ""
    return _ALWAYS_DIFFERENT.sub("", comparable(text))
