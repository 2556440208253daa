"""Pipfile.lock, as `pipenv sync` reads it."""

import os
from collections.abc import Mapping
from dataclasses import replace

import msgspec
from packaging.utils import canonicalize_name

from pinproof.base import limits
from pinproof.base.errors import InputError
from pinproof.base.sources import IndexSource
from pinproof.pinfiles.locks.document import Document, Locked, archive, checkout, release
from pinproof.pinfiles.markers import holds
from pinproof.pinfiles.model import PinFile
from pinproof.plan import manifest


class _Package(msgspec.Struct):
    version: str = ""
    markers: str | None = None
    index: str | None = None
    hashes: list[str] = []
    path: str = ""
    file: str = ""
    git: str = ""
    hg: str = ""
    svn: str = ""
    bzr: str = ""
    ref: str = ""
    subdirectory: str = ""


class _Source(msgspec.Struct):
    url: str
    name: str = ""


class _Meta(msgspec.Struct):
    requires: dict[str, str] = {}
    sources: list[_Source] = []


def read(document: Document) -> PinFile:
    location, table = document.location, dict(document.table)
    meta = manifest.convert(table.pop("_meta"), _Meta, f"{location}: _meta")
    categories = manifest.convert(table, dict[str, dict[str, object]], str(location))
    limits.PINS.enforce(sum(map(len, categories.values())), f"The number of packages in {location}")
    chosen = {"default", *document.selected(categories)}
    indexes = [IndexSource(os.path.expandvars(source.url), source.name) for source in meta.sources]
    found: dict[str, Locked] = {}
    # Each category is resolved by itself. Where two disagree, the default one counts.
    for category in sorted(categories, key=lambda name: (name != "default", canonicalize_name(name) not in chosen)):
        for name, given in categories[category].items():
            where = f"{location}, key {category}.{name}"
            package = manifest.convert(given, _Package, where)
            if holds(package.markers, document.markers, where):
                item = _item(document, name, package, where, {index.name: index for index in indexes})
                found.setdefault(item.name, replace(item, wanted=canonicalize_name(category) in chosen))
    python = meta.requires.get("python_version", "")
    file = document.pin_file(found.values(), f"=={python}.*" if python[:1].isdigit() else python)
    # pipenv asks only the first source for a package that names none.
    return replace(file, indexes=tuple(replace(index, default=True) for index in indexes[:1]))


def _item(document: Document, name: str, package: _Package, where: str, indexes: Mapping[str, IndexSource]) -> Locked:
    for vcs in ("git", "hg", "svn", "bzr"):
        if url := os.path.expandvars(getattr(package, vcs)):
            return checkout(name, where, url, package.ref, package.subdirectory, vcs)
    if address := os.path.expandvars(package.file or package.path):
        if "://" in address:
            return archive(name, where, address, package.subdirectory, package.hashes)
        return document.on_disk(name, where, address)
    if package.index and package.index not in indexes:
        raise InputError(f"{where}: the lock has no source named {package.index!r}. `pipenv lock` mends it.")
    index = indexes[package.index] if package.index else None
    return release(name, package.version.lstrip("="), where, index, package.hashes)
