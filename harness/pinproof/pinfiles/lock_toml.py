"""uv.lock, poetry.lock and pylock.toml. They list packages for every platform, and we pick those for one."""

import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import msgspec
from packaging.version import InvalidVersion, Version

from pinproof.base import requirements
from pinproof.base.errors import InputError
from pinproof.base.files import digest
from pinproof.pinfiles.location import Location
from pinproof.pinfiles.markers import holds
from pinproof.pinfiles.model import Entry, PinFile, Unindexed
from pinproof.plan import manifest


class _UvEdge(msgspec.Struct):
    name: str
    version: str | None = None
    marker: str = ""
    extra: list[str] = []


class _UvPackage(msgspec.Struct, rename="kebab"):
    name: str
    source: dict[str, Any]
    version: str | None = None
    dependencies: list[_UvEdge] = []
    optional_dependencies: dict[str, list[_UvEdge]] = {}
    dev_dependencies: dict[str, list[_UvEdge]] = {}


class _UvLock(msgspec.Struct, rename="kebab"):
    version: int
    requires_python: str = ""
    package: list[_UvPackage] = []
    manifest: dict[str, Any] = {}


class _PoetryPackage(msgspec.Struct):
    name: str
    version: str
    optional: bool = False
    # One marker, or one for each group. Older locks have them on the dependencies instead.
    markers: str | dict[str, str] = ""
    groups: list[str] = []
    dependencies: dict[str, Any] = {}
    source: dict[str, Any] = {}


@dataclass(frozen=True)
class _Document:
    location: Location
    text: str
    markers: Mapping[str, str]

    def places(self, table: str, count: int) -> list[str]:
        """Where each package's table begins."""
        lines = [n for n, line in enumerate(self.text.split("\n"), 1) if line.strip().startswith(f"[[{table}]]")]
        if len(lines) != count:  # The packages are inline tables, so they have no header lines.
            return [f"{self.location}, {table}[{n}]" for n in range(count)]
        return [f"{self.location}, line {n}" for n in lines]

    def entry(self, name: str, version: str | None, where: str, wanted: bool) -> Entry:
        try:
            return Entry(requirements.package_name(name, where), where, str(Version(version or "")), wanted=wanted)
        except InvalidVersion:
            raise InputError(f"{where}: {name} has no valid version.") from None

    def unindexed(self, name: str, where: str, source: object, path: str | None, wanted: bool) -> Unindexed:
        local = str((self.location.folder / path).resolve()) if path else ""
        return Unindexed(requirements.package_name(name, where), where, local, digest(source), wanted)

    def pin_file(self, found: list[Entry | Unindexed], python: str) -> PinFile:
        entries = [item for item in found if isinstance(item, Entry)]
        # An extra may lock another version of a package that the default install has already.
        installed = {entry.name for entry in entries if entry.wanted}
        entries = [entry for entry in entries if entry.wanted or entry.name not in installed]
        first: dict[str, Entry] = {}
        for entry in entries:
            if (other := first.setdefault(entry.name, entry)).version != entry.version:
                raise InputError(
                    f"{entry.where}: {entry.name} is locked at both {other.version} and {entry.version}, and the lock "
                    "does not say which applies here. Export it as a requirements file, and give that."
                )
        unindexed = tuple(item for item in found if isinstance(item, Unindexed))
        python = str(requirements.specifier(python, f"{self.location}, key requires-python"))
        return PinFile(str(self.location), tuple(first.values()), unindexed, python=python)


def read(location: Location, text: str, markers: Mapping[str, str]) -> PinFile:
    table = manifest.load_toml(text, location)
    document = _Document(location, text, markers)
    if "lock-version" in table:
        return _pylock(document, table)
    if "version" in table and ("package" in table or "requires-python" in table):
        return _uv(document, manifest.convert(table, _UvLock, str(location)))
    if "package" in table and "metadata" in table:
        return _poetry(document, manifest.convert(table["package"], list[_PoetryPackage], f"{location}: package"))
    raise InputError(
        f"{location} is TOML, but no uv.lock, poetry.lock or pylock.toml. Give one of those, or a requirements file."
    )


def _pylock(document: _Document, table: dict[str, Any]) -> PinFile:
    from packaging.pylock import Pylock, PylockValidationError

    try:
        lock = Pylock.from_dict(table)
    except PylockValidationError as error:
        raise InputError(f"{document.location} is not a valid pylock.toml: {error}.") from None
    groups = set(lock.default_groups or ())
    default: dict[str, str | Set[str]] = {**document.markers, "extras": set(), "dependency_groups": groups}
    groups = groups | set(lock.dependency_groups or ())
    fullest: dict[str, str | Set[str]] = {**default, "extras": set(lock.extras or ()), "dependency_groups": groups}
    found: list[Entry | Unindexed] = []
    for package, where in zip(lock.packages, document.places("packages", len(lock.packages)), strict=True):
        wanted = holds(package.marker, default, where)
        if not wanted and not holds(package.marker, fullest, where):
            continue
        if source := package.vcs or package.directory or package.archive:
            path = None if package.vcs else source.path
            found.append(document.unindexed(package.name, where, source, path, wanted))
        else:
            found.append(document.entry(package.name, str(package.version), where, wanted))
    return document.pin_file(found, str(lock.requires_python or ""))


def _uv(document: _Document, lock: _UvLock) -> PinFile:
    """uv.lock puts markers on dependencies, not on packages, so follow the dependencies from the project."""
    if lock.version != 1:
        raise InputError(f"{document.location}, key version: this pinproof reads version 1. Use `uv export`.")
    places = document.places("package", len(lock.package))
    named: dict[str, list[int]] = {}
    for number, package in enumerate(lock.package):
        named.setdefault(package.name, []).append(number)

    def reached(start: Callable[[_UvPackage], list[_UvEdge]]) -> set[int]:
        members = [n for n, package in enumerate(lock.package) if package.source.keys() & {"editable", "virtual"}]
        # A script's lock has no project, and lists its requirements in the manifest.
        own = [] if members else lock.manifest.get("requirements", [])
        pending = [(edge, places[number]) for number in members for edge in start(lock.package[number])]
        pending += [(edge, str(document.location)) for edge in manifest.convert(own, list[_UvEdge], "manifest")]
        seen = {(number, "") for number in members}
        while pending:
            edge, where = pending.pop()
            if not holds(edge.marker, document.markers, where):
                continue
            ends = [n for n in named.get(edge.name, ()) if edge.version in (None, lock.package[n].version)]
            if not ends:
                raise InputError(f"{where}: this needs {edge.name}, which the lock lacks. `uv lock` mends it.")
            for number, extra in {(number, extra) for number in ends for extra in ("", *edge.extra)} - seen:
                seen.add((number, extra))
                package = lock.package[number]
                edges = package.optional_dependencies.get(extra, []) if extra else package.dependencies
                pending += [(onward, places[number]) for onward in edges]
        return {number for number, _ in seen} or set(range(len(places)))

    def every_edge(member: _UvPackage) -> list[_UvEdge]:
        optional = [*member.optional_dependencies.values(), *member.dev_dependencies.values()]
        return [*member.dependencies, *(edge for edges in optional for edge in edges)]

    # `uv sync` installs the project's dependencies and its dev group.
    default = reached(lambda member: member.dependencies + member.dev_dependencies.get("dev", []))
    found: list[Entry | Unindexed] = []
    for number in sorted(reached(every_edge)):
        package, where, wanted = lock.package[number], places[number], number in default
        if "registry" in package.source:
            found.append(document.entry(package.name, package.version, where, wanted))
        elif "virtual" not in package.source:
            path = next((package.source[k] for k in ("editable", "directory", "path") if k in package.source), None)
            found.append(document.unindexed(package.name, where, package.source, path, wanted))
    return document.pin_file(found, lock.requires_python)


def _poetry(document: _Document, packages: list[_PoetryPackage]) -> PinFile:
    places = document.places("package", len(packages))
    elsewhere = _needed_only_elsewhere(document, packages, places)
    found: list[Entry | Unindexed] = []
    for package, where in zip(packages, places, strict=True):
        by_group = package.markers
        markers = [by_group.get(group, "") for group in package.groups] if isinstance(by_group, dict) else [by_group]
        extras = {"", *re.findall(r"extra == [\"']([\w.-]+)", " ".join(markers))}
        under = {e for e in extras for marker in markers if holds(marker, {**document.markers, "extra": e}, where)}
        if not under:
            continue
        wanted = "" in under and not package.optional
        wanted = wanted and requirements.package_name(package.name, where) not in elsewhere
        if (kind := package.source.get("type", "legacy")) == "legacy":
            found.append(document.entry(package.name, package.version, where, wanted))
        else:
            path = package.source.get("url") if kind in ("directory", "file") else None
            found.append(document.unindexed(package.name, where, package.source, path, wanted))
    return document.pin_file(found, "")


def _needed_only_elsewhere(document: _Document, packages: list[_PoetryPackage], places: list[str]) -> set[str]:
    """In a lock from before Poetry 2: the packages that others need only on another platform."""
    if any(package.groups for package in packages):
        return set()
    needed_here, needed_elsewhere = set[str](), set[str]()
    for package, where in zip(packages, places, strict=True):
        for name, given in package.dependencies.items():
            for option in given if isinstance(given, list) else [given]:
                marker = option.get("markers", "") if isinstance(option, dict) else ""
                here = "extra" in marker or holds(marker, document.markers, where)
                (needed_here if here else needed_elsewhere).add(requirements.package_name(name, where))
    return needed_elsewhere - needed_here
