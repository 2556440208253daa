"""The indexes that a project or a script declares for uv or for Poetry, and the packages that it assigns to them."""

import contextlib
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from pinproof.base import requirements
from pinproof.base.dependencies import FromIndex
from pinproof.base.errors import InputError, suggest
from pinproof.base.sources import DEFAULT_INDEX, IndexSource, Sources, parse_index
from pinproof.plan import project
from pinproof.plan.targets import Target
from pinproof.project import poetry, uv_settings
from pinproof.project.files import ProjectFiles
from pinproof.project.tables import read_toml
from pinproof.project.uv_settings import UvSettings


def of_project(root: Path, python: str, selected: Collection[str] = ()) -> Sources:
    """`selected` are the extras and groups that are installed, since a source may hold for one of them only."""
    own = ProjectFiles.read(root)
    files = [table for each in _with_root(own) for table in _table_of(each)]
    searched = [each for file in uv_settings_of(own) for each in file.indexes]
    if root == project.current().root:
        # The run's settings have this project's default index, unless the user has named another in its place.
        searched = [replace(each, default=False, explicit=True) if each.default else each for each in searched]
    named = (replace(each, default=False, explicit=True) for file in files for each in file.indexes)
    found = Sources((*searched, *named), _assigned(files, python, selected))
    return found.over(_of_poetry(own, python))


def of_target(target: Target, python: str, selected: Collection[str]) -> Sources:
    """A script's own header outranks its project. A built-in scenario takes nothing from the user's project."""
    header = uv_settings.parse(target.manifest.uv, f"{target.path} header [tool.uv]", target.folder)
    own = Sources(header.indexes, _assigned([header], python, ()))
    return own if target.project.read_only else own.over(of_project(target.project.root, python, selected))


def uv_settings_of(own: ProjectFiles) -> list[UvSettings]:
    """The settings that uv takes from a project. In a workspace, those are the root's, and then the member's own."""
    projects = () if is_discovery_off() else reversed(_with_root(own))
    return [settings for each in projects for settings in _uv_settings_in(each)]


def uv_settings_above(folder: Path) -> list[UvSettings]:
    # A faulty file above the project is most likely someone else's.
    with contextlib.suppress(InputError, OSError):
        return _uv_settings_in(ProjectFiles.read(folder))
    return []


def is_discovery_off() -> bool:
    return bool(os.environ.get("UV_CONFIG_FILE")) or os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true")


def read_uv_toml(path: Path) -> UvSettings:
    return uv_settings.parse(read_toml(path), str(path), path.parent)


def _uv_settings_in(own: ProjectFiles) -> list[UvSettings]:
    path = own.folder / "uv.toml"
    return [read_uv_toml(path), *_table_of(own)] if path.is_file() else _table_of(own)


def _table_of(own: ProjectFiles) -> list[UvSettings]:
    table = own.tool("uv")
    return [] if table is None else [uv_settings.parse(table, f"{own.where} [tool.uv]", own.folder)]


def _with_root(own: ProjectFiles) -> list[ProjectFiles]:
    return [own] if own.root is own else [own, own.root]


def _assigned(files: Sequence[UvSettings], python: str, selected: Collection[str]) -> dict[str, IndexSource]:
    defined = {each.name: each for file in reversed(files) for each in file.indexes if each.name}
    assigned: dict[str, IndexSource] = {}
    strongest = {name: file for file in reversed(files) for name in file.table.sources_by_name}
    for name, file in strongest.items():
        where = f"{file.where}, sources.{name}"
        for source in (source for source in file.table.sources_by_name[name] if source.index):
            is_chosen = all(canonicalize_name(each) in selected for each in (source.extra, source.group) if each)
            if is_chosen and _applies(f"{name}; {source.marker}" if source.marker else name, python, where):
                assigned.setdefault(name, _named(source.index, defined, where))
    return assigned


def _of_poetry(own: ProjectFiles, python: str) -> Sources:
    # Without a source, a fault in Poetry's tables matters only to a target that takes the project's needs.
    if not own.settings("poetry", dict[str, object]).get("source"):
        return Sources()
    where, raw, root = f"{own.where} [tool.poetry]", own.poetry, own.folder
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
    tables = (raw.dev_dependencies, *(group.dependencies for group in raw.group.values()), raw.dependencies)
    assigned: dict[str, IndexSource] = {
        canonicalize_name(each.name): _named(each.source.lower(), defined, f"{where}: {each.name}")
        for table in tables
        for each in poetry.dependencies(table, root)
        if each.source and _applies(each.requirement(root), python, where)
    }
    return Sources(indexes, assigned)


def _named(name: str, defined: Mapping[str, IndexSource], where: str) -> IndexSource:
    if name not in defined:
        raise InputError(f"{where}: no index is called {name!r}. {suggest(name, defined)}")
    return defined[name]


def _applies(requirement: str, python: str, where: str) -> bool:
    markers = {"python_version": python, "python_full_version": f"{python}.99"}
    return FromIndex.of(requirements.requirement(requirement, where)).applies(markers)
