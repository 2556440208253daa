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
# An older pytest than these would ignore or refuse the setting or the option, which is given as a pattern.
_UNDERSTOOD_SINCE = {
    "5": r"faulthandler_timeout|enable_assertion_pass_hook",
    "6": r"required_plugins|--import-mode[= ]importlib|--strict-config|--no-header|--no-summary",
    "6.2": r"--durations-min|PytestUnraisableExceptionWarning|PytestUnhandledThreadExceptionWarning",
    "7": r"pythonpath(?= *[=:])|PytestRemovedIn8Warning",
    "7.3": r"tmp_path_retention_(count|policy)",
    "8.1": r"consider_namespace_packages|verbosity_(assertions|test_cases)|PytestRemovedIn9Warning",
    "8.3": r"--xfail-tb|--no-fold-skipped",
    "8.4": r"collect_imported_tests|truncation_limit_(lines|chars)|--disable-plugin-autoload|--force-short-summary",
    "9": r"strict(_config|_markers|_xfail|_parametrization_ids)?(?= *=)|faulthandler_exit_on_timeout",
}
# The first pytest that reads each of these files.
_READ_SINCE = {"pyproject.toml": "6", ".pytest.ini": "7.2"}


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
    asked += (since for since, name in _UNDERSTOOD_SINCE.items() if re.search(rf"(?<![\w/-])({name})(?![a-z_/-])", own))
    return str(max(map(Version, [*asked, "9" if is_plain_toml else _READ_SINCE.get(path.name, "0")])))


def _own_part(path: Path) -> str:
    """pytest's sections of a file, without comments. tox has a `minversion` too."""
    sections = re.split(r"(?m)^(?=\[)", re.sub(r"(?m)(^ *;|(^| )#).*", "", read_text(path, "replace")))
    return "".join(section for section in sections if re.match(r"\[(tool[.:])?pytest[].]", section))


def _has_section(path: Path, section: str | None) -> bool:
    if section is None:
        return ProjectFiles.read(path.parent).tool("pytest") is not None
    return re.search(section, read_text(path, "replace"), re.MULTILINE) is not None
