"""Resolves a pin file to the one full lock that stands for it."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from pinproof.base import requirements
from pinproof.base.dependencies import Dependency, FromIndex, FromPath, from_paths, from_urls, unpinned
from pinproof.base.errors import CouldNotTell, InputError
from pinproof.model.not_run import NotRun
from pinproof.pinfiles.as_needs import from_url
from pinproof.pinfiles.model import Entry, PinFile, Unindexed
from pinproof.plan import manifest
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.delta_debugging import Pins
from pinproof.search.cells import cell_for
from pinproof.search.engine import Engine
from pinproof.search.prober import Prober
from pinproof.system.index import Index


@dataclass(frozen=True)
class LockedPins:
    """One target under one set of pins."""

    file: PinFile
    # The target's cell, with the local packages that the file names.
    template: Cell
    # Every package that is installed, other than from a folder. It is empty if the resolver refused the pins.
    lock: Pins = field(default_factory=dict)
    cutoff: str = ""
    refusal: NotRun | None = None
    # The cell that got the refusal.
    refused: Cell | None = None
    # Stands in the cell's id in place of a digest, as `base` and `head` do.
    label: str = ""

    @property
    def stated(self) -> Pins:
        """The file's own pins, which are known even if it has no lock."""
        return {**self.file.exact, **{name: str(each.url) for name, each in self.template.held_urls.items()}}

    @property
    def cell(self) -> Cell:
        pins = self.stated if self.refusal else self.lock
        # Every package is required by name, since the target may ask for one only under a marker.
        names = tuple(map(FromIndex, sorted(self.lock)))
        cell = cell_for(replace(self.template, requirements=self.template.requirements + names), pins, install=False)
        return replace(cell, variant=self.label or cell.variant)


def resolve(
    prober: Prober, template: Cell, file: PinFile, *, like: LockedPins | None = None, fresh: Collection[str] = ()
) -> LockedPins:
    """A package that the file leaves open keeps its version in `like` if it can, or else is as old as the pins.

    The packages in `fresh` are those that an install would choose anew, so they are resolved as of today.
    """
    template = template.with_overrides(file.overrides).with_sources(file.sources.over(template.needs.sources))
    template = _with_local_packages(prober.engine, template, file)
    # The target's own `==` yields to the file's range, or else it would hide the releases that the range admits.
    ranged = {entry.name for entry in file.entries if entry.specifier or entry.name in fresh}
    template = replace(template, requirements=unpinned(template.requirements, ranged))
    kept = {name: version for name, version in (like.lock if like else {}).items() if name not in fresh}
    cell, job = _lock(prober.engine, replace(template, preferred=kept), file)
    if isinstance(job, Job) and not template.as_of:
        if like and job.lock.cutoff < like.cutoff:  # An earlier cutoff would downgrade the kept packages.
            later = datetime.fromisoformat(like.cutoff)
            cell, job = _lock(prober.engine, replace(template, preferred=kept, as_of=later), file)
        if isinstance(job, Job) and job.packages.keys() & fresh:
            kept = {name: version for name, version in (prober.pins(cell) or {}).items() if name not in fresh}
            cell, job = _lock(prober.engine, replace(template, preferred=kept, as_of="today"), file)
    if isinstance(job, NotRun):
        return LockedPins(file, template, refusal=job, refused=cell)
    for item in file.unindexed:
        # The index has an unrelated package of that name.
        if item.name in job.packages.keys() - {package.name for package in job.needs.local}:
            raise InputError(f"{item.where}: {item.name} does not come from an index. Give its path with --with.")
    return LockedPins(file, template, prober.pins(cell) or {}, job.lock.cutoff)


def local_names(engine: Engine, template: Cell) -> set[str]:
    """The packages that the target takes from a folder, or from a URL of its own, whatever a pin file says."""
    given = {str(each.url) for each in from_urls(template.requirements) if not each.origin}
    with contextlib.suppress(CouldNotTell):  # Locking the cell reports this error.
        return {each.name for each in engine.needs(template).local if not each.url or each.asked_url in given}
    return set()


def _with_local_packages(engine: Engine, template: Cell, file: PinFile) -> Cell:
    urls = {item.name: from_url(item) for item in file.unindexed if item.url}
    given = local_names(engine, replace(template, held_urls=urls))
    paths = {FromPath(each.path) for each in from_paths(template.requirements)}
    own: list[Dependency] = []
    for item in file.unindexed:
        if item.wanted and item.path and item.name not in given:
            own += manifest.dependencies([item.path], item.where, template.target.project.root)
    # A folder that the target already requires is added again only if the file asks for extras.
    return replace(
        template,
        requirements=template.requirements + tuple(each for each in own if each not in paths),
        held_urls={name: url for name, url in urls.items() if name not in given},
    )


def with_names(engine: Engine, template: Cell, file: PinFile) -> PinFile:
    """A line that is only a URL gets its name from the package's build."""

    def named(item: Unindexed) -> Unindexed:
        if item.name or not item.url:
            return item
        wanted = from_url(item)
        built = engine.needs(replace(template, requirements=(wanted,), held_urls={})).local
        return replace(item, name=next(each.name for each in built if each.asked_url == str(wanted.url)))

    return replace(file, unindexed=tuple(map(named, file.unindexed)))


def _lock(engine: Engine, template: Cell, file: PinFile) -> tuple[Cell, Job | NotRun]:
    """Lock again until every constraint on an installed package applies, even on one that only pytest needs."""
    local = local_names(engine, template)
    entries = [entry for entry in file.entries if entry.name not in local]
    held = {name: version for name, version in file.exact.items() if name not in local}
    needed = {entry.name for entry in entries if entry.wanted}
    urls = tuple(
        FromIndex(e.name, extras=e.extras) for e in file.unindexed if e.wanted and e.name in template.held_urls
    )
    template = replace(template, requirements=template.requirements + urls)
    while True:
        asked = [entry for entry in entries if entry.name in needed]
        cell = _cell(template, asked, held)
        try:
            index = engine.index.within(cell.sources)
            for entry in asked:
                _check_release(index, entry)
        except CouldNotTell as problem:
            return cell, NotRun("error", engine.index.redact(str(problem)))
        job = engine.lock(cell)
        installed = {*job.packages, *job.overlay} if isinstance(job, Job) else set()
        if not (more := {entry.name for entry in entries} & installed - needed):
            return cell, job
        needed |= more


def _cell(template: Cell, entries: list[Entry], held: Mapping[str, str]) -> Cell:
    pins = {entry.name: held[entry.name] for entry in entries if entry.name in held}
    lines = [FromIndex(e.name, e.specifier, e.extras) for e in entries if e.extras or not e.version]
    return replace(template, pins={**template.pins, **pins}, requirements=(*template.requirements, *lines), held=held)


def _check_release(index: Index, entry: Entry) -> None:
    """The resolver would refuse a missing release too, but could not name the file's line."""
    releases = index.named_releases(entry.name, entry.where)
    asked = f"=={entry.version}" if entry.version else entry.specifier
    if not any(requirements.satisfies(release.version, asked) for release in releases):
        raise index.no_such_release(entry.name, f"{entry.where}: no release of {entry.name} matches {asked}.")
