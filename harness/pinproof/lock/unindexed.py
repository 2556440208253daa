"""Decides which of a cell's packages come from a folder, git or a URL, and gets a wheel of each.

Several places may name a source for one package. The first of these wins:
1. a folder, or a URL that --with or the manifest gives;
2. what a search or a pin holds the package at, or a range that --with or the manifest gives;
3. a file of requirements, or the project, at the commit of its lock;
4. the metadata of a package that is itself from a folder or a URL.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from pinproof.base import direct_url, requirements
from pinproof.base.dependencies import FromIndex, FromPath, FromUrl, bracketed, from_index, from_paths, from_urls
from pinproof.base.errors import InputError
from pinproof.base.origin import Origin
from pinproof.plan.cells import Cell
from pinproof.system.machine import Interpreter
from pinproof.wheels.builds import Builder
from pinproof.wheels.local_wheels import LocalPackages
from pinproof.wheels.wheel_cache import LocalPackage, stated


@dataclass
class Unindexed:
    paths: list[tuple[FromPath, LocalPackage]] = field(default_factory=list)
    urls: dict[str, LocalPackage] = field(default_factory=dict)
    # The packages that would come from a URL, and that nothing is yet known to need.
    spare: set[str] = field(default_factory=set)
    # The packages that were asked for by URL, and that a release from an index stands in for.
    released: dict[str, FromIndex] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def unindexed(cell: Cell, wheels: LocalPackages, builder: Builder, commits: Mapping[str, str]) -> Unindexed:
    """`commits` has, for each URL that a committed lock was made from, the commit that it stood for then."""
    found, python = Unindexed(list(_from_paths(cell, wheels, builder))), builder.python
    own = {package.name for _, package in found.paths}
    asked = [each for each in from_urls(cell.request.requirements) if each.applies(python.markers)]
    typed = {each.name for each in from_index(cell.request.requirements) if each.specifier and each.origin.is_named}
    releases = {*cell.pins, *cell.request.held, *typed} - cell.request.held_urls.keys()

    def get(wanted: FromUrl) -> LocalPackage:
        commit = commits.get(str(wanted.url), wanted.url.revision)
        package = wheels.urls.get(replace(wanted, url=replace(wanted.url, revision=commit)), builder)
        return replace(package, asked_url=str(wanted.url))

    asked = [each if each.name else replace(each, name=get(each).name) for each in asked]
    given = _one_each(each for each in asked if each.origin.is_named)
    if twice := sorted(own & given.keys()):
        raise InputError(f"{twice[0]} is given both as a local package and by URL. Drop one of the two.")
    decided = {*own, *releases, *given, *cell.request.held_urls}
    listed = _one_each(_as_locked(each, cell) for each in asked if each.name not in decided)
    sources = {name: each for name, each in cell.request.needs.elsewhere.items() if name not in decided}
    sources |= {**listed, **cell.request.held_urls, **given}

    direct = [each for each in from_index(cell.request.requirements) if each.applies(python.markers)]
    pending: list[FromIndex | FromUrl] = [*direct, *asked]
    pending += [each for _, package in found.paths for each in _required_by(package, python)]
    extras: dict[str, frozenset[str]] = {}
    while pending:
        name = (wanted := pending.pop(0)).name
        if isinstance(wanted, FromUrl) and name not in decided:
            sources.setdefault(name, wanted)
        if name in own or (name in extras and wanted.extras <= extras[name]):
            continue
        if name in sources:
            extras[name] = extras.get(name, sources[name].extras) | wanted.extras
            found.urls[name] = replace(get(sources[name]), extras=bracketed(extras[name]))
            pending += _required_by(found.urls[name], python)
        elif isinstance(wanted, FromUrl):
            found.released[name] = FromIndex(name, extras=wanted.extras, origin=wanted.origin)
            found.notes += (
                f"A release of {name} takes the place of {wanted.url}, which {wanted.origin.place} asks for.",
            )
    found.notes += tuple(f"{name} {each.version} comes from {each.url}" for name, each in found.urls.items())
    found.urls = dict(sorted(found.urls.items()))
    found.spare = sources.keys() - found.urls.keys() - own
    return found


def _from_paths(cell: Cell, wheels: LocalPackages, builder: Builder) -> Iterator[tuple[FromPath, LocalPackage]]:
    """A package that the user named takes the place of an inferred one with the same name."""
    built = [(path, wheels.get(path, builder)) for path in from_paths(cell.request.requirements)]
    named = {package.name: (path, package) for path, package in built if not path.inferred}
    for path, package in built:
        winner, wheel = named.get(package.name, (path, package)) if path.inferred else (path, package)
        yield winner, replace(wheel, extras=package.extras)


def _one_each(urls: Iterable[FromUrl]) -> dict[str, FromUrl]:
    found: dict[str, FromUrl] = {}
    for each in urls:
        if (first := found.setdefault(each.name, each)).url != each.url:
            raise InputError(
                f"{each.name} is asked for both from {first.url} and from {each.url}. Keep one of the two."
            )
    return found


def _as_locked(wanted: FromUrl, cell: Cell) -> FromUrl:
    """Take the commit or the hash from the project's lock, unless the requirement has plainly moved on from it."""
    if (locked := cell.request.needs.elsewhere.get(wanted.name)) is None:
        return wanted
    ours, theirs = wanted.url, locked.url
    is_same_place = (
        len({(url.address.rstrip("/").removesuffix(".git"), url.subdirectory) for url in (ours, theirs)}) == 1
    )
    is_other_commit = re.fullmatch(r"[0-9a-f]{7,}", ours.revision) and not theirs.revision.startswith(ours.revision)
    if not is_same_place or is_other_commit or ours.hashes:
        return wanted
    return replace(wanted, url=replace(ours, revision=theirs.revision, hashes=theirs.hashes))


def _required_by(package: LocalPackage, python: Interpreter) -> Iterator[FromIndex | FromUrl]:
    for text, wanted, has_url in stated(package.requires):
        if not package.needs(wanted, python.markers):
            continue
        address = requirements.parsed(text).url or ""
        # A dependency on a folder is built from that folder, if it is there at all.
        if has_url and direct_url.is_url(address) and not address.startswith("file:"):
            yield FromUrl(
                wanted.name, direct_url.parse(address, package.name), wanted.extras, origin=Origin(package.name)
            )
        else:
            yield wanted
