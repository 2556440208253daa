"""The two sets of versions that a search compares, and the cells that lie between them."""

from dataclasses import dataclass
from functools import cached_property

from pinproof.base.dependencies import FromIndex
from pinproof.model.not_run import NotRun
from pinproof.pinfiles.model import PinFile
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference
from pinproof.search.cells import cell_for
from pinproof.search.prober import Prober
from pinproof.search.releases import PYTHON


@dataclass(frozen=True)
class Side:
    """One target at one set of versions, whether those came from a file, a date, typed versions or a checkout."""

    # The cell that runs it.
    cell: Cell
    # The target's cell without those versions, and with the local packages and the indexes that came with them.
    template: Cell
    # It is empty unless the versions came from a file.
    file: PinFile
    # Every package that is installed, other than from a folder. It is empty if the resolver refused.
    lock: Pins
    cutoff: str = ""
    refusal: NotRun | None = None

    @classmethod
    def of(cls, prober: Prober, cell: Cell, template: Cell, file: PinFile) -> "Side":
        if isinstance(job := prober.lock(cell), Job):
            return cls(cell, template, file, prober.pins(cell) or {}, job.lock.cutoff)
        return cls(cell, template, file, {}, refusal=job)

    @property
    def stated(self) -> Pins:
        """The file's own pins, which are known even if it has no lock."""
        return {**self.file.exact, **{name: str(each.url) for name, each in self.template.request.held_urls.items()}}


@dataclass(frozen=True)
class Pair:
    """In a bisection, `old` is the good side and `new` the bad one, whichever came out first."""

    prober: Prober
    old: Side
    new: Side
    # A lock installs all that it lists. Under a date or a version, a package is there only if something needs it.
    installs_all: bool = True

    @cached_property
    def locks(self) -> tuple[Pins, Pins]:
        return self.pins(self.old.lock, self.old.cell), self.pins(self.new.lock, self.new.cell)

    def pins(self, versions: Pins, cell: Cell) -> Pins:
        """Where the sides differ in it, Python is one more package that may be the culprit."""
        differs = versions and self.old.cell.python != self.new.cell.python
        return {**versions, PYTHON: cell.python} if differs else versions

    @property
    def changes(self) -> list[VersionChange]:
        """The changes between the two locks, or between the two files if a side has no lock."""
        if self.old.refusal or self.new.refusal:
            return difference(self.old.stated, self.new.stated)
        return difference(*self.locks)

    @cached_property
    def template(self) -> Cell:
        """The new side's template, in which each release of either side comes from where it did there."""
        return self.prober.between(self.new.template, self.old.cell, self.new.cell)

    def between(self, pins: Pins, around: tuple[Pins, Pins] | None = None) -> Cell:
        """The cell for a mix of the two locks, or of two locks `around` a boundary that lies between them."""
        old, new = around or self.locks
        files = self.old.file, self.new.file
        asked = [{(e.name, extra) for e in file.packages if e.wanted for extra in e.extras} for file in files]
        # Every mix asks for the extras that both files do, and gets what its release means by them.
        extras = tuple(FromIndex(name, extras=frozenset([extra])) for name, extra in sorted(asked[0] & asked[1]))
        template = self.template.asking(requirements=self.template.request.requirements + extras)
        return cell_for(template, pins, install=self.installs_all, fallback={**old, **new})
