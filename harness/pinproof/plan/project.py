"""The user's project, whose `[tool.pinproof]` names its folders, and the built-in one in the wheel."""

import contextlib
import difflib
import itertools
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pinproof.base.errors import InputError
from pinproof.base.own_code import HOST_PACKAGE
from pinproof.plan import manifest
from pinproof.project.files import ProjectFiles
from pinproof.project.tables import convert

_SIGNS_OF_A_PROJECT = (
    *("pyproject.toml", "setup.cfg", "requirements*.txt", "environment.yml", "scenarios/*/scenario.toml"),
    *("tox.ini", "pytest.ini", "pytest.toml", "conftest.py", "test_*.py", "test", "tests"),
)


class _ProjectTable(manifest.ManifestTable):
    targets: list[str] = []
    downstream: list[str] = []
    scenarios: str = "scenarios"
    constraints: str = "constraints"
    reports: str = "reports"


@dataclass(frozen=True)
class Project:
    root: Path
    scenarios: Path
    constraints: Path
    reports: Path
    targets: tuple[str, ...] = ()
    # The manifest of targets that have none of their own. It is None if the project has no [tool.pinproof].
    defaults: manifest.Manifest | None = None
    # [tool.pinproof] has a `dependencies` key, in itself or in a row, and so stands in for the project's own needs.
    declares_needs: bool = False
    read_only: bool = False
    # The dependents that `pinproof downstream` runs if it is given none.
    downstream: tuple[str, ...] = ()

    def scenario_folders(self) -> dict[str, Path]:
        return {path.parent.name: path.parent for path in sorted(self.scenarios.glob("*/scenario.toml"))}


def own_table(files: ProjectFiles) -> Any:
    """Return [tool.pinproof]. A misspelling of it is refused, since it would pass for another tool's table."""
    tools = files.pyproject.get("tool")
    names = [*(f"tool.{name}" for name in (tools if isinstance(tools, dict) else ())), *files.pyproject]
    for name in names:
        similar = difflib.get_close_matches(name.lower().removeprefix("tool."), ["pinproof"], cutoff=0.8)
        if similar and name != "tool.pinproof":
            raise InputError(f"{files.where}: unknown table [{name}]. Did you mean [tool.pinproof]?")
    return files.tool("pinproof")


def find_root(start: Path) -> Path | None:
    """The nearest folder that is a project. Stray settings in a parent folder do not make it one."""
    return next(filter(_is_root, (start, *start.parents)), None)


def enclosing(root: Path) -> list[Path]:
    """The projects, workspaces and the repository that a project is a part of, the nearest first."""
    found = []
    for inner, folder in itertools.pairwise((root, *root.parents)):
        # A repository ends the search. A home folder that is under version control is still no project, and what
        # was fetched into a cache is no part of a project that holds that cache.
        if (inner / ".git").exists() or folder == Path.home() or (folder / "CACHEDIR.TAG").exists():
            break
        # A faulty file above the project is most likely someone else's.
        with contextlib.suppress(InputError, OSError):
            if _is_root(folder, ("pinproof", "poetry", "uv")):
                found.append(folder)
    return found


def _is_root(folder: Path, tools: tuple[str, ...] = ("pinproof", "poetry")) -> bool:
    if (folder / ".git").exists() or (folder / "setup.py").is_file():
        return True
    files = ProjectFiles.read(folder)
    has_table = any(files.tool(name) is not None for name in tools)
    return has_table or bool({"project", "build-system"} & files.pyproject.keys())


@cache
def at(root: Path) -> Project:
    table = own_table(ProjectFiles.read(root))
    source = f"{root / 'pyproject.toml'} [tool.pinproof]"
    raw = convert({} if table is None else table, _ProjectTable, source)
    return Project(
        root=root,
        scenarios=root / raw.scenarios,
        constraints=root / raw.constraints,
        reports=root / raw.reports,
        targets=tuple(raw.targets),
        defaults=None if table is None else manifest.of_table(raw, source, root),
        declares_needs=any("dependencies" in each for each in (table or {}, *raw.matrix)),
        downstream=tuple(raw.downstream),
    )


def around(folder: Path) -> Project:
    return at(find_root(folder) or folder)


def current() -> Project:
    return around(Path.cwd())


def is_inside_one(folder: Path) -> bool:
    """Whether a folder belongs to someone's project, even to one that has no package and no repository."""
    return bool(find_root(folder)) or any(any(folder.glob(sign)) for sign in _SIGNS_OF_A_PROJECT)


def built_in() -> Project:
    root = HOST_PACKAGE / "data"
    if not root.is_dir():  # An editable install: the data lies in the checkout.
        root = HOST_PACKAGE.parent.parent
    return Project(root, root / "scenarios", root / "constraints", root / "reports", read_only=True)
