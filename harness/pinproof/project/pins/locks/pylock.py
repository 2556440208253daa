"""pylock.toml, the standard lock."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from pinproof.base.errors import InputError
from pinproof.base.sources import IndexSource
from pinproof.project.pins.locks.document import Document, Locked, archive, checkout, release
from pinproof.project.pins.markers import holds
from pinproof.project.pins.model import PinFile

if TYPE_CHECKING:
    from packaging.pylock import Package

_Markers = dict[str, str | Set[str]]


def read(document: Document) -> PinFile:
    from packaging.pylock import Pylock, PylockValidationError

    try:
        lock = Pylock.from_dict(document.table)
    except PylockValidationError as error:
        raise InputError(f"{document.location} is not a valid pylock.toml: {error}.") from None
    extras = set[str](lock.extras or ())
    defaults = set[str](map(canonicalize_name, lock.default_groups or ()))
    groups = defaults.union(map(canonicalize_name, lock.dependency_groups or ()))
    named = document.selected(extras | groups)
    chosen: _Markers = {**document.markers, "extras": extras & named, "dependency_groups": defaults | groups & named}
    fullest: _Markers = {**document.markers, "extras": extras, "dependency_groups": groups}
    found = []
    for package, where in document.placed("packages", lock.packages):
        wanted = holds(package.marker, chosen, where)
        if wanted or holds(package.marker, fullest, where):
            found.append(replace(_item(document, package, where), wanted=wanted))
    # A lock that uv exported follows the project's overrides, and has no place to record them.
    overrides = document.project.uv.overrides("pyproject.toml")
    return replace(document.pin_file(found, str(lock.requires_python or "")), overrides=tuple(overrides))


def _item(document: Document, package: Package, where: str) -> Locked:
    name = package.name
    if vcs := package.vcs:
        url = vcs.url or (document.project.folder / str(vcs.path)).resolve().as_uri()
        return checkout(name, where, url, vcs.commit_id, vcs.subdirectory, vcs.type)
    if folder := package.directory:
        return document.on_disk(name, where, f"{folder.path}/{folder.subdirectory or ''}")
    if file := package.archive:
        if file.path:
            return document.on_disk(name, where, file.path)
        return archive(name, where, str(file.url), file.subdirectory, [_hash(file.hashes)])
    hashes = [_hash(each.hashes) for each in (*(package.wheels or ()), package.sdist) if each]
    return release(name, str(package.version), where, IndexSource(package.index) if package.index else None, hashes)


def _hash(hashes: Mapping[str, str]) -> str:
    kind = "sha256" if "sha256" in hashes else max(hashes)
    return f"{kind}:{hashes[kind]}"
