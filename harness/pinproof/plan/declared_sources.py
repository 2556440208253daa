"""The indexes that a project or a script declares for uv or for Poetry, and the packages that it assigns to them."""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from packaging.utils import canonicalize_name

from pinproof.base import requirements
from pinproof.base.dependencies import FromIndex
from pinproof.base.errors import InputError, suggest
from pinproof.base.files import read_text
from pinproof.base.sources import DEFAULT_INDEX, IndexSource, Sources, parse_index
from pinproof.plan import manifest, project, uv_settings
from pinproof.plan.needs import metadata, poetry
from pinproof.plan.needs.workspace import Workspace
from pinproof.plan.targets import Target
from pinproof.plan.uv_settings import UvSettings


class _PoetrySource(msgspec.Struct):
    name: str
    url: str = ""
    priority: str = ""
    # Poetry wrote these two before it had `priority`.
    default: bool = False
    secondary: bool = False


class _PoetryGroup(msgspec.Struct):
    dependencies: dict[str, Any] = {}


class _Poetry(msgspec.Struct, rename="kebab"):
    source: list[_PoetrySource] = []
    dependencies: dict[str, Any] = {}
    dev_dependencies: dict[str, Any] = {}
    group: dict[str, _PoetryGroup] = {}


def of_project(root: Path, python: str, selected: Collection[str] = ()) -> Sources:
    """`selected` are the extras and groups that are installed, since a source may hold for one of them only."""
    files = _tables(root)
    searched = [each for file in uv_settings_of(root) for each in file.indexes]
    if root == project.current().root:
        # The run's settings have this project's default index, unless the user has named another in its place.
        searched = [replace(each, default=False, explicit=True) if each.default else each for each in searched]
    named = (replace(each, default=False, explicit=True) for file in files for each in file.indexes)
    found = Sources((*searched, *named), _assigned(files, python, selected))
    return found.over(_of_poetry(root, python))


def of_target(target: Target, python: str, selected: Collection[str]) -> Sources:
    """A script's own header outranks its project. A built-in scenario takes nothing from the user's project."""
    header = uv_settings.parse(target.manifest.uv, f"{target.path} header [tool.uv]", target.folder)
    own = Sources(header.indexes, _assigned([header], python, ()))
    return own if target.project.read_only else own.over(of_project(target.project.root, python, selected))


def uv_settings_of(root: Path) -> list[UvSettings]:
    """The settings that uv takes from a project. In a workspace, those are the root's, and then the member's own."""
    folders = () if is_discovery_off() else reversed(_folders(root))
    return [settings for folder in folders for settings in _uv_settings_in(folder)]


def uv_settings_above(folder: Path) -> list[UvSettings]:
    # A faulty file above the project is most likely someone else's.
    with contextlib.suppress(InputError, OSError):
        return _uv_settings_in(folder)
    return []


def is_discovery_off() -> bool:
    return bool(os.environ.get("UV_CONFIG_FILE")) or os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true")


def read_uv_toml(path: Path) -> UvSettings:
    return uv_settings.parse(manifest.load_toml(read_text(path), path), str(path), path.parent)


def _uv_settings_in(folder: Path) -> list[UvSettings]:
    own = [read_uv_toml(folder / "uv.toml")] if (folder / "uv.toml").is_file() else []
    return [*own, *_table_in(folder)]


def _table_in(folder: Path) -> list[UvSettings]:
    table = project.tool_table(project.read_pyproject(folder), "uv")
    return [] if table is None else [uv_settings.parse(table, f"{folder / 'pyproject.toml'} [tool.uv]", folder)]


def _tables(root: Path) -> list[UvSettings]:
    return [table for folder in _folders(root) for table in _table_in(folder)]


def _folders(root: Path) -> list[Path]:
    """The project, and the root of its workspace."""
    with contextlib.suppress(InputError):  # A fault in other tables matters only to a target that takes them.
        return list(dict.fromkeys([root, Workspace.around(metadata.read(root)).root.folder]))
    return [root]


def _assigned(files: Sequence[UvSettings], python: str, selected: Collection[str]) -> dict[str, IndexSource]:
    defined = {each.name: each for file in reversed(files) for each in file.indexes if each.name}
    assigned: dict[str, IndexSource] = {}
    strongest = {name: file for file in reversed(files) for name in file.sources}
    for name, file in strongest.items():
        where = f"{file.where}, sources.{name}"
        for source in (source for source in file.sources[name] if source.index):
            is_chosen = all(canonicalize_name(each) in selected for each in (source.extra, source.group) if each)
            if is_chosen and _applies(f"{name}; {source.marker}" if source.marker else name, python, where):
                assigned.setdefault(name, _named(source.index, defined, where))
    return assigned


def _of_poetry(root: Path, python: str) -> Sources:
    where = f"{root / 'pyproject.toml'} [tool.poetry]"
    table = project.tool_table(project.read_pyproject(root), "poetry")
    if not (isinstance(table, dict) and table.get("source")):
        return Sources()
    raw = manifest.convert(table, _Poetry, where)
    defined = {"pypi": DEFAULT_INDEX}
    ranks: dict[str, list[IndexSource]] = {"default": [], "primary": [], "supplemental": [], "explicit": []}
    for each in raw.source:
        index = replace(parse_index(each.url, where, root), name=each.name) if each.url else DEFAULT_INDEX
        rank = each.priority or ("default" if each.default else "secondary" if each.secondary else "primary")
        defined[each.name.lower()] = index
        ranks.get(rank, ranks["supplemental"]).append(index)
    # A primary source takes the public index's place. Whichever comes last ends the search, as a default does.
    *first, last = [*(ranks["default"] + ranks["primary"] or [DEFAULT_INDEX]), *ranks["supplemental"]]
    indexes = (*first, replace(last, default=True), *(replace(each, explicit=True) for each in ranks["explicit"]))
    assigned: dict[str, IndexSource] = {
        canonicalize_name(name): _named(str(option["source"]).lower(), defined, f"{where}: {name}")
        for name, option in _poetry_options(raw)
        if "source" in option
        if all(_applies(text, python, where) for text in poetry.requirements({name: option}, root))
    }
    return Sources(indexes, assigned)


def _poetry_options(raw: _Poetry) -> Iterator[tuple[str, dict[str, Any]]]:
    for table in (raw.dev_dependencies, *(group.dependencies for group in raw.group.values()), raw.dependencies):
        for name, value in table.items():
            options = value if isinstance(value, list) else [value]
            yield from ((name, {**option, "optional": False}) for option in options if isinstance(option, dict))


def _named(name: str, defined: Mapping[str, IndexSource], where: str) -> IndexSource:
    if name not in defined:
        raise InputError(f"{where}: no index is called {name!r}. {suggest(name, defined)}")
    return defined[name]


def _applies(requirement: str, python: str, where: str) -> bool:
    markers = {"python_version": python, "python_full_version": f"{python}.99"}
    return FromIndex.of(requirements.requirement(requirement, where)).applies(markers)
