"""Lends a cell's packages to the builds that need them, straight from the store."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from pinproof.base.dependencies import FromIndex, from_index
from pinproof.base.errors import CouldNotTell
from pinproof.install import consistency
from pinproof.install.environments import Environment, Environments
from pinproof.install.store import PackageStore, Unavailable
from pinproof.lock.resolver import ERA
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.system.index import Index
from pinproof.system.uv import Uv
from pinproof.wheels.builds import FindLender


class Lenders:
    def __init__(self, lock: Callable[[Cell], Job | NotRun], index: Index, store: PackageStore, uv: Uv) -> None:
        self._lock = lock
        self.index = index
        self.store = store
        self.environments = Environments(uv, store)

    def of(self, job: Job) -> FindLender:
        return lambda *_: _JobLender(job, self)

    def before_locking(self, cell: Cell) -> FindLender:
        """A cell cannot be locked before its wheels are built, so a first build gets only a part of it.

        That part is the packages that the cell or the project names, locked by themselves. If the whole lock then has
        other versions, the wheel is built again.
        """

        def find(wanted: frozenset[str], dependencies: frozenset[str]) -> _JobLender | None:
            named = {
                *cell.pins,
                *cell.request.held,
                *cell.request.locked,
                *cell.request.preferred,
                *cell.request.held_urls,
                *dependencies,
            }
            if not (names := wanted & (named | {each.name for each in cell.request.requirements})):
                return None
            part = replace(
                cell.asking(
                    pins={name: version for name, version in cell.pins.items() if name in names},
                    requirements=(
                        *(e for e in cell.request.requirements if e.name in names),
                        *map(FromIndex, sorted(names)),
                    ),
                    as_of=cell.request.as_of or (None if cell.request.locked else self.era(cell, _exact(cell))),
                ),
                variant="build",
            )
            job = self._lock(part) if part != cell else None
            return _JobLender(job, self) if isinstance(job, Job) else None

        return find

    def era(self, cell: Cell, versions: Mapping[str, str]) -> datetime | None:
        releases = (
            self.index.within(cell.request.sources).release(name, version) for name, version in versions.items()
        )
        newest = max((each.uploaded for each in releases if each and each.uploaded), default=None)
        return (newest + ERA).replace(microsecond=0) if newest else None


@dataclass(frozen=True)
class _JobLender:
    job: Job
    lenders: Lenders

    @property
    def versions(self) -> Mapping[str, str]:
        return self.job.packages

    def identify(self, names: Collection[str]) -> list[str]:
        return [package.key for package in self.job.wanted if package.name in names]

    def era(self, names: Collection[str]) -> datetime | None:
        indexed = set(names) - {package.name for package in self.job.needs.local}
        return self.lenders.era(self.job.cell, {name: self.versions[name].partition("+")[0] for name in indexed})

    @contextlib.contextmanager
    def environment(self, names: Collection[str], folder: Path) -> Iterator[None]:
        python, wanted = self.job.python, [each for each in self.job.wanted if each.name in self.versions]
        try:
            with self.lenders.store.lease(wanted) as packages:
                needed = consistency.closure(names, packages, python.markers)
                Environment(folder, python, self.lenders.environments).hold([p for p in packages if p.name in needed])
                yield
        except Unavailable as reason:
            raise CouldNotTell(f"a build needs what this machine cannot have: {reason}") from None


def _exact(cell: Cell) -> dict[str, str]:
    """The releases that set a cell's era, without those that turn out to be local packages."""
    others = {
        each.name for each in cell.request.requirements if not isinstance(each, FromIndex)
    } | cell.request.needs.elsewhere.keys()
    exact = {
        each.name: each.exact
        for each in from_index(cell.request.requirements)
        if each.exact and each.name not in others
    }
    return exact | dict(cell.pins)
