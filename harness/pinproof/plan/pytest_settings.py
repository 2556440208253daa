"""Finds the file that pytest would take its settings from."""

import os
import re
from pathlib import Path

from packaging.version import Version

from pinproof.base.files import read_text
from pinproof.project.files import ProjectFiles

# The files that pytest takes settings from, in its own order, each with the section that it looks for.
SETTINGS_FILES = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": None,
    "tox.ini": r"^\[pytest\]",
    "setup.cfg": r"^\[tool:pytest\]",
}
# An older pytest than these would ignore the setting, and run the tests another way.
_UNDERSTOOD_SINCE = {
    "pythonpath": "7",
    "tmp_path_retention_count": "7.3",
    "tmp_path_retention_policy": "7.3",
    "consider_namespace_packages": "8.1",
    "collect_imported_tests": "8.4",
}


def find(start: Path, root: Path) -> Path | None:
    """Look from a folder up to the project's root. Settings above that belong to someone else."""
    for folder in (folder for folder in (start, *start.parents) if folder.is_relative_to(root)):
        for name, section in SETTINGS_FILES.items():
            if (folder / name).is_file() and _has_section(folder / name, section):
                return folder / name
    return None


def may_lie_above(root: Path) -> bool:
    """Whether pytest would open a file above the project. It may be faulty, so it is not read here."""
    return any(os.path.isfile(folder / name) for folder in root.parents for name in SETTINGS_FILES)


def minimum_version(path: Path) -> str:
    """The oldest pytest that a settings file is meant for. Before pytest 9, settings in plain TOML are not read."""
    table = ProjectFiles.read(path.parent).tool("pytest") if path.name == "pyproject.toml" else None
    is_plain_toml = path.suffix == ".toml" and not (isinstance(table, dict) and table.keys() <= {"ini_options"})
    own = _own_part(path)
    asked = re.findall(r"""(?m)^(?:ini_options\.)?minversion *= *["']?(\d+(?:\.\d+)*)""", own)
    asked += (since for key, since in _UNDERSTOOD_SINCE.items() if re.search(rf"(?m)^(ini_options\.)?{key} *[=:]", own))
    return str(max(map(Version, [*asked, "9" if is_plain_toml else "0"])))


def _own_part(path: Path) -> str:
    """pytest's sections of a file. tox has a `minversion` too."""
    sections = re.split(r"(?m)^(?=\[)", read_text(path, "replace"))
    return "".join(section for section in sections if re.match(r"\[(tool[.:])?pytest[].]", section))


def _has_section(path: Path, section: str | None) -> bool:
    if section is None:
        return ProjectFiles.read(path.parent).tool("pytest") is not None
    return re.search(section, read_text(path, "replace"), re.MULTILINE) is not None
