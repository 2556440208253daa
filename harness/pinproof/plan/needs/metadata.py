"""What a project's files state about it. Nothing is built or run in order to find out."""

import configparser
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from pinproof.base.errors import InputError
from pinproof.base.files import read_text
from pinproof.base.overrides import OverrideSettings
from pinproof.plan import manifest, project
from pinproof.plan.needs import poetry


class _Standard(msgspec.Struct, rename="kebab"):
    name: str = ""
    version: str = ""
    requires_python: str = ""
    dependencies: list[str] | None = None
    optional_dependencies: dict[str, list[str]] = {}
    dynamic: list[str] = []


class _PoetryGroup(msgspec.Struct, rename="kebab"):
    dependencies: dict[str, Any] = {}
    include_groups: list[str] = []
    optional: bool = False


class _Poetry(msgspec.Struct, rename="kebab"):
    name: str = ""
    version: str = ""
    package_mode: bool = True
    dependencies: dict[str, Any] = {}
    dev_dependencies: dict[str, Any] = {}
    extras: dict[str, list[str]] = {}
    group: dict[str, _PoetryGroup] = {}


class _Workspace(msgspec.Struct):
    members: list[str] = []
    exclude: list[str] = []


class _Uv(OverrideSettings, rename="kebab"):
    package: bool | None = None
    dev_dependencies: list[str] = []
    default_groups: list[str] | str = msgspec.field(default_factory=lambda: ["dev"])
    constraint_dependencies: list[str] = []
    sources: dict[str, dict[str, Any] | list[dict[str, Any]]] = {}
    workspace: _Workspace | None = None


class _Pdm(msgspec.Struct, rename="kebab"):
    distribution: bool = True
    dev_dependencies: dict[str, list[str]] = {}


class _Tools(msgspec.Struct):
    poetry: _Poetry | None = None
    uv: _Uv = msgspec.field(default_factory=_Uv)
    pdm: _Pdm = msgspec.field(default_factory=_Pdm)
    setuptools: Any = None


class BuildSystem(msgspec.Struct, rename="kebab", frozen=True):
    """The defaults are what installers assume of a project that has only a setup.py."""

    requires: tuple[str, ...] = ("setuptools>=40.8.0",)
    build_backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


class _Pyproject(msgspec.Struct, rename="kebab"):
    project: _Standard = msgspec.field(default_factory=_Standard)
    build_system: Any = None
    dependency_groups: dict[str, Any] = {}
    tool: _Tools = msgspec.field(default_factory=_Tools)


@dataclass(frozen=True)
class Metadata:
    folder: Path
    # The name and the version are empty if only a build can tell them.
    name: str
    version: str
    requires_python: str
    dependencies: list[str]
    extras: Mapping[str, list[str]]
    # Only a build can tell all of its dependencies and extras.
    is_dynamic: bool
    # Its files say how it is built, so a build that fails is a fault.
    has_build: bool
    # Its developers install it, as opposed to only running files in it.
    is_package: bool
    # The groups that its own tool installs without being asked.
    default_groups: list[str]
    uv: _Uv
    _groups: dict[str, Any] = field(repr=False)
    _build_system: Any = field(repr=False)

    @property
    def build_system(self) -> BuildSystem:
        return manifest.convert(self._build_system or {}, BuildSystem, str(self.folder / "pyproject.toml"))

    @property
    def groups(self) -> list[str]:
        return list(self._groups)

    def group(self, name: str) -> tuple[str, ...]:
        try:
            return resolve_dependency_groups(self._groups, name)
        except ExceptionGroup as errors:
            cause = str(errors.exceptions[0]).splitlines()[0]
            raise InputError(f"{self.folder / 'pyproject.toml'}, dependency group {name}: {cause}.") from None


def read(folder: Path) -> Metadata:
    return of_table(project.read_pyproject(folder), folder)


def of_table(pyproject: dict[str, Any], folder: Path) -> Metadata:
    source = str(folder / "pyproject.toml")
    document = manifest.convert(pyproject, _Pyproject, source)
    standard, tools = document.project, document.tool
    old = tools.poetry or _Poetry()
    name = canonicalize_name(standard.name or old.name or _name_outside_pyproject(folder))
    optional = {canonicalize_name(each): {each: value} for each, value in old.dependencies.items()}
    extras = {
        extra: [
            text
            for each in names
            for text in poetry.requirements(optional.get(canonicalize_name(each), {}), folder, optional=True)
        ]
        for extra, names in old.extras.items()
    }
    has_setup = (folder / "setup.py").is_file()
    is_refused = tools.uv.package is False or not old.package_mode or not tools.pdm.distribution
    has_build = not is_refused and bool(document.build_system is not None or has_setup or tools.uv.package)
    is_dynamic = bool({"dependencies", "optional-dependencies"} & {*standard.dynamic} or not standard.name)
    # Without a build system uv installs no project, whereas `pip install -e .` falls back on setuptools.
    has_code = tools.setuptools is not None or any((folder / each).is_dir() for each in ("src", name.replace("-", "_")))
    for_pip = bool(name) and has_code and not is_refused and not (folder / "uv.lock").exists()
    groups = _groups(document, folder)
    defaults = list(groups) if tools.uv.default_groups == "all" else list(tools.uv.default_groups)
    defaults += [each for each, group in old.group.items() if not group.optional]
    return Metadata(
        folder=folder,
        name=name,
        version=standard.version or old.version,
        requires_python=standard.requires_python
        or poetry.python_specifier(str(old.dependencies.get("python", "")), source),
        dependencies=standard.dependencies or list(poetry.requirements(old.dependencies, folder)),
        extras={canonicalize_name(each): texts for each, texts in (extras | standard.optional_dependencies).items()},
        is_dynamic=is_dynamic and not old.dependencies,
        has_build=has_build,
        is_package=has_build or for_pip,
        default_groups=[each for each in dict.fromkeys(map(canonicalize_name, defaults)) if each in groups],
        uv=tools.uv,
        _groups=groups,
        _build_system=document.build_system,
    )


def _groups(document: _Pyproject, folder: Path) -> dict[str, Any]:
    """The standard dependency groups, with those of Poetry, uv and PDM in the same form."""
    tools, old = document.tool, document.tool.poetry or _Poetry()
    found: list[tuple[str, Any]] = [*document.dependency_groups.items()]
    for name, group in old.group.items():
        included = ({"include-group": each} for each in group.include_groups)
        found.append((name, [*poetry.requirements(group.dependencies, folder), *included]))
    if dev := [*tools.uv.dev_dependencies, *poetry.requirements(old.dev_dependencies, folder)]:
        found.append(("dev", dev))
    for name, texts in tools.pdm.dev_dependencies.items():
        found.append((name, [text for text in texts if not text.startswith("-e")]))
    groups: dict[str, Any] = {}
    for name, items in found:
        where = f"{folder / 'pyproject.toml'}, dependency group {name}"
        groups.setdefault(canonicalize_name(name), []).extend(manifest.convert(items, list[Any], where))
    return groups


def _name_outside_pyproject(folder: Path) -> str:
    for path in (folder / "PKG-INFO", *sorted(folder.glob("*.egg-info/PKG-INFO"))):
        if path.is_file() and (found := re.search(r"(?m)^Name: *(\S+)", read_text(path, "replace"))):
            return found[1]
    return read_ini(folder / "setup.cfg").get("metadata", "name", fallback="")


def read_ini(path: Path) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(path, "replace") if path.is_file() else "", str(path))
    except configparser.Error as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    return parser
