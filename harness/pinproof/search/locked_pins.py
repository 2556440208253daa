"""From a pin file to the one full lock that stands for it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from pinproof.base import requirements
from pinproof.base.dependencies import Dependency, FromIndex, FromPath, from_paths, unpinned
from pinproof.base.errors import CouldNotTell, InputError
from pinproof.engine.session import Session
from pinproof.model.not_run import NotRun
from pinproof.pinfiles.model import Entry, PinFile
from pinproof.plan import manifest
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.delta_debugging import Pins
from pinproof.search.cells import cell_for
from pinproof.search.probes import ProbeRunner


@dataclass(frozen=True)
class Side:
    """One target under one set of pins."""

    file: PinFile
    # With the local packages that the file names.
    template: Cell
    # All that is installed from the index. Empty if there is a refusal.
    lock: Pins = field(default_factory=dict)
    cutoff: str = ""
    refusal: NotRun | None = None
    # The cell that got the refusal.
    refused: Cell | None = None
    # Names the cell, in the place of a digest.
    label: str = ""

    @property
    def cell(self) -> Cell:
        pins = self.file.exact if self.refusal else self.lock
        # Named outright, since a target may ask for one of them only under a marker.
        names = tuple(map(FromIndex, sorted(self.lock)))
        cell = cell_for(replace(self.template, requirements=self.template.requirements + names), pins, install=False)
        return replace(cell, variant=self.label or cell.variant)


def resolve(
    runner: ProbeRunner, template: Cell, file: PinFile, *, like: Side | None = None, fresh: Collection[str] = ()
) -> Side:
    """What the file leaves open stays as `like` has it where it can, and else is of the pins' era.

    The packages in `fresh` are those that an install would choose anew: they are taken as of today.
    """
    template = _with_local_packages(runner.session, template, file)
    # The target's own `==` gives way to a range as it does to a pin, or it would hide what the range lets in.
    ranged = {entry.name for entry in file.entries if entry.specifier or entry.name in fresh}
    template = replace(template, requirements=unpinned(template.requirements, ranged))
    kept = {name: version for name, version in (like.lock if like else {}).items() if name not in fresh}
    cell, job = _lock(runner.session, replace(template, preferred=kept), file)
    if isinstance(job, Job) and not template.as_of:
        if like and job.lock.cutoff < like.cutoff:  # The earlier era would take back what is to be kept.
            later = datetime.fromisoformat(like.cutoff)
            cell, job = _lock(runner.session, replace(template, preferred=kept, as_of=later), file)
        if isinstance(job, Job) and job.packages.keys() & fresh:
            kept = {name: version for name, version in (runner.pins(cell) or {}).items() if name not in fresh}
            cell, job = _lock(runner.session, replace(template, preferred=kept, as_of="today"), file)
    if isinstance(job, NotRun):
        return Side(file, template, refusal=job, refused=cell)
    local = {package.name for package in job.needs.local}
    for item in file.unindexed:
        if item.name in job.packages.keys() - local:  # The index's package of that name is another one.
            raise _not_from_an_index(item.where, item.name)
    return Side(file, template, runner.pins(cell) or {}, job.lock.cutoff)


def local_names(session: Session, template: Cell) -> set[str]:
    with contextlib.suppress(CouldNotTell):  # Locking says so.
        return {package.name for package in session.resolver.needs(template).local}
    return set()


def _with_local_packages(session: Session, template: Cell, file: PinFile) -> Cell:
    given = local_names(session, template)
    paths = {FromPath(each.path) for each in from_paths(template.requirements)}
    own: list[Dependency] = []
    for item in file.unindexed:
        if item.wanted and item.name not in given:
            if not item.path:
                raise _not_from_an_index(item.where, item.name)
            own += manifest.dependencies([item.path], item.where, template.target.project.root)
    # The same folder with other extras is asked for once more; without extras it is there already.
    return replace(template, requirements=template.requirements + tuple(each for each in own if each not in paths))


def _not_from_an_index(where: str, name: str) -> InputError:
    return InputError(
        f"{where}: {name or 'this'} does not come from an index, and what lies behind a URL can change. "
        "Download or clone it, and give its path with --with."
    )


def _lock(session: Session, template: Cell, file: PinFile) -> tuple[Cell, Job | NotRun]:
    """A constraint binds once its package is needed, also where only the overlay needs it."""
    local = local_names(session, template)
    entries = [entry for entry in file.entries if entry.name not in local]
    held = {name: version for name, version in file.exact.items() if name not in local}
    needed = {entry.name for entry in entries if entry.wanted}
    while True:
        asked = [entry for entry in entries if entry.name in needed]
        cell = _cell(template, asked, held)
        try:
            for entry in asked:
                _check_release(session, entry)
        except CouldNotTell as problem:
            return cell, NotRun("error", session.index.redact(str(problem)))
        job = session.lock(cell)
        installed = {*job.packages, *job.overlay} if isinstance(job, Job) else set()
        if not (more := {entry.name for entry in entries} & installed - needed):
            return cell, job
        needed |= more


def _cell(template: Cell, entries: list[Entry], held: Mapping[str, str]) -> Cell:
    pins = {entry.name: held[entry.name] for entry in entries if entry.name in held}
    lines = [FromIndex(e.name, e.specifier, e.extras) for e in entries if e.extras or not e.version]
    return replace(template, pins={**template.pins, **pins}, requirements=(*template.requirements, *lines), held=held)


def _check_release(session: Session, entry: Entry) -> None:
    """The resolver would refuse these too, without knowing the line."""
    index = session.index
    releases = index.named_releases(entry.name, entry.where)
    asked = f"=={entry.version}" if entry.version else entry.specifier
    if not any(requirements.satisfies(release.version, asked) for release in releases):
        raise InputError(f"{entry.where}: no release of {entry.name} matches {asked}. {index.overview(entry.name)}")
