"""pdm.lock, as `pdm sync` reads it. That installs every group that was locked."""

import os
from dataclasses import replace
from fnmatch import fnmatchcase

import msgspec
from packaging.utils import canonicalize_name

from pinproof.base import requirements
from pinproof.base.alternatives import any_python_of
from pinproof.base.dependencies import FromIndex
from pinproof.base.errors import ForeignFormat
from pinproof.base.origin import Origin
from pinproof.base.overrides import UvOverride
from pinproof.base.sources import IndexSource
from pinproof.project.pins.locks.document import Document, FromRepository, Locked, LockedFile, archive, release
from pinproof.project.pins.markers import holds
from pinproof.project.pins.model import PinFile


class _PdmPackage(FromRepository):
    name: str
    version: str = ""
    marker: str = ""
    files: list[LockedFile] = []
    path: str = ""
    url: str = ""


class _PdmTarget(msgspec.Struct):
    requires_python: str = ""


class _PdmMetadata(msgspec.Struct):
    groups: list[str] = []
    strategy: list[str] = []
    targets: list[_PdmTarget] = []


class _PdmLock(msgspec.Struct):
    metadata: _PdmMetadata
    package: list[_PdmPackage] = []


class _PdmSource(msgspec.Struct):
    name: str
    # The address may be in the user's own settings instead.
    url: str = ""
    type: str = "index"
    include_packages: list[str] = []

    @property
    def index(self) -> IndexSource:
        is_default = self.name == "pypi"
        return IndexSource(os.path.expandvars(self.url), self.name, default=is_default, flat=self.type == "find_links")


class _PdmResolution(msgspec.Struct):
    overrides: dict[str, str] = {}


class _PdmSettings(msgspec.Struct):
    source: list[_PdmSource] = []
    resolution: _PdmResolution = msgspec.field(default_factory=_PdmResolution)


def read(document: Document) -> PinFile:
    lock, settings = document.parsed(_PdmLock), document.project.settings("pdm", _PdmSettings)
    if "inherit_metadata" not in lock.metadata.strategy:
        raise ForeignFormat(
            f"{document.location} is a pdm.lock that does not say on which platforms its packages are needed. "
            "Run `pdm export -o requirements.txt`, and give that file."
        )
    document.selected(lock.metadata.groups)
    sources = [source for source in settings.source if source.url]
    found = [
        _item(document, package, where, sources)
        for package, where in document.placed("package", lock.package)
        if holds(package.marker, document.markers, where)
    ]
    ranges = [target.requires_python for target in lock.metadata.targets]
    file = document.pin_file(found, any_python_of(ranges, str(document.location)))
    # The lock has the version that an override led to, so it is enough to lift what other packages require.
    names = (requirements.package_name(name, "[tool.pdm.resolution]") for name in settings.resolution.overrides)
    unknown = f"{document.location} lacks its pyproject.toml, which is where pdm keeps its indexes and overrides."
    return replace(
        file,
        indexes=tuple(source.index for source in sorted(sources, key=lambda source: source.index.default)),
        overrides=tuple(UvOverride(FromIndex(name, origin=Origin("pyproject.toml"))) for name in names),
        ignored=() if document.project.pyproject else (unknown,),
    )


def _item(document: Document, package: _PdmPackage, where: str, sources: list[_PdmSource]) -> Locked:
    name, hashes = package.name, [file.hash for file in package.files]
    if checkout := package.checkout(name, where):
        return checkout
    if package.path:
        return document.on_disk(name, where, package.path)
    if package.url:
        return archive(name, where, os.path.expandvars(package.url), package.subdirectory, hashes)
    own = (s.index for s in sources if any(fnmatchcase(canonicalize_name(name), p) for p in s.include_packages))
    return release(name, package.version, where, next(own, None), hashes)
