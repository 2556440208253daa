"""What the files that people write say of a package's version: the ranges to obey, and the pins that can move."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from pinproof.base import requirements
from pinproof.project import poetry
from pinproof.project.pins import requirements_txt
from pinproof.project.pins.location import Location
from pinproof.project.pins.markers import holds
from pinproof.project.tables import load_toml
from pinproof.rewriting.saved import Offsets, SavedFile

_EXACT = re.compile(r"===?\s*(v?\d[\w.!+-]*)(?![\w.!+*-])")
# The places in a pyproject.toml that hold requirements. A star stands for every key, or every item of a list.
_OWN = ("project.dependencies.*", "project.optional-dependencies.*.*", "tool.poetry.dependencies.*")
_OVERRIDES = "tool.uv.override-dependencies.*"
_FOR_DEVELOPERS = (
    *("dependency-groups.*.*", "tool.uv.dev-dependencies.*", "tool.uv.constraint-dependencies.*", _OVERRIDES),
    *("tool.poetry.dev-dependencies.*", "tool.poetry.group.*.dependencies.*", "tool.pdm.dev-dependencies.*.*"),
)
_Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Declared:
    """One requirement on a package."""

    name: str
    where: str
    # It admits a version that meets any one of these specifiers. Only Poetry can state several.
    alternatives: tuple[str, ...]
    # The file that holds its `==`, and the place of each version there. None if it has none, or that must stay.
    file: SavedFile | None = None
    pins: tuple[Offsets, ...] = ()
    # An override takes the place of every other requirement on the package.
    is_override: bool = False

    def admits(self, version: str) -> bool:
        return any(requirements.satisfies(version, each) for each in self.alternatives)

    def can_admit(self, version: str) -> bool:
        """Whether it admits the version once its pin has moved."""
        if self.file is None:
            return self.admits(version)
        ranges = (part for part in SpecifierSet(self.alternatives[0]) if not _EXACT.fullmatch(str(part)))
        return all(part.contains(version, prereleases=True) for part in ranges)

    def fixed(self) -> "Declared":
        return replace(self, file=None, pins=())

    def as_override(self) -> "Declared":
        """Someone chose an override against the packages' metadata, so its pin is not moved."""
        return replace(self.fixed(), is_override=True)

    def __str__(self) -> str:
        said = self.name + " || ".join(self.alternatives)
        return f"{self.where} {'overrides it with' if self.is_override else 'requires'} {said}"


def in_requirements(location: Location, markers: Mapping[str, str]) -> list[tuple[Declared, bool]]:
    """The requirements of a file and of those that it includes. Each comes with whether it is only a constraint."""
    parser = requirements_txt.Parser(markers)
    parser.read(location, location.read_text())
    found = [(Declared(e.name, e.where, (e.specifier,)), not e.wanted) for e in parser.entries if not e.version]
    saved: dict[Location, SavedFile] = {}
    for entry, place, line in parser.places:
        if place not in saved:
            saved[place] = SavedFile.at(Path(place.path), place.read_bytes())
        written = line.split()[0].partition(";")[0]
        pins = tuple(line.offsets[each.start(1) : each.end(1)] for each in _EXACT.finditer(written))
        specifier = str(requirements.requirement(written.strip(), entry.where).specifier) if pins else ""
        declared = Declared(entry.name, entry.where, (specifier or f"=={entry.version}",), saved[place], pins)
        found.append((declared if pins else declared.fixed(), not entry.wanted))
    return found


def in_pyproject(file: SavedFile, markers: Mapping[str, str], *, with_groups: bool) -> Iterator[Declared]:
    """The requirements that apply on this platform. What is malformed is left for the project's tool to report."""
    where = os.path.relpath(file.path)
    table = load_toml(file.plain_text, where)
    for pattern in (*_OWN, *(_FOR_DEVELOPERS if with_groups else ())):
        for keys, value in _matches(table, pattern.split(".")):
            found = _from_poetry(keys, value, file, where) if "poetry" in pattern else _from_standard(keys, value)
            for parsed, alternatives, string, versions in found:
                if not holds(parsed.marker, {**markers, "extra": ""}, where):
                    continue
                declared = Declared(canonicalize_name(parsed.name), where, alternatives)
                if pattern == _OVERRIDES:
                    yield declared.as_override()
                elif pins := tuple(filter(None, (_locate(file.text, table, string, each) for each in versions))):
                    yield replace(declared, file=file, pins=pins)
                else:
                    yield declared


# A requirement, its specifiers, the keys of the string that states them, and its exact versions within that string.
_Found = tuple[Requirement, tuple[str, ...], _Keys, list[re.Match[str]]]


def _from_standard(keys: _Keys, value: object) -> Iterator[_Found]:
    with contextlib.suppress(InvalidRequirement):
        if isinstance(value, str) and not (parsed := Requirement(value)).url:
            yield parsed, (str(parsed.specifier),), keys, list(_EXACT.finditer(value.partition(";")[0]))


def _from_poetry(keys: _Keys, value: object, file: SavedFile, where: str) -> Iterator[_Found]:
    options = _matches(value, ["*"], keys) if isinstance(value, list) else [(keys, value)]
    for place, option in options:
        string, constraint = (
            ((*place, "version"), option.get("version")) if isinstance(option, dict) else (place, option)
        )
        for each in poetry.dependencies({str(keys[-1]): option}, file.path.parent):
            with contextlib.suppress(InvalidRequirement):
                if isinstance(constraint, str):
                    exact = re.fullmatch(r"\s*=*\s*(v?\d[\w.!+-]*)\s*", constraint)
                    parsed = Requirement(each.requirement(file.path.parent))
                    yield parsed, tuple(poetry.specifiers(constraint, where)), string, [exact] if exact else []


def _matches(value: Any, pattern: list[str], keys: _Keys = ()) -> Iterator[tuple[_Keys, Any]]:
    if not pattern:
        yield keys, value
        return
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, inner in items:
        if pattern[0] in ("*", key):
            yield from _matches(inner, pattern[1:], (*keys, key))


def _locate(text: str, table: dict[str, Any], keys: _Keys, version: re.Match[str]) -> Offsets:
    """Find where a version stands in a TOML file: it is the one occurrence that changes this string when it is edited.

    So no TOML is written by us, and comments, quotes and layout stay as they are.
    """
    string: Any = reduce(getitem, keys, table)  # type: ignore[arg-type]
    marked = f"{string[: version.end(1)]}0{string[version.end(1) :]}"
    for found in re.finditer(re.escape(version[1]), text):
        with contextlib.suppress(tomllib.TOMLDecodeError, LookupError):
            edited: Any = tomllib.loads(f"{text[: found.end()]}0{text[found.end() :]}")
            if reduce(getitem, keys, edited) == marked:
                return tuple(range(*found.span()))
    return ()
