"""Turns the dependency tables of Poetry into standard requirements."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from packaging.version import InvalidVersion, Version

from pinproof.base import direct_url
from pinproof.base.alternatives import any_python_of, any_version_of
from pinproof.base.errors import InputError
from pinproof.plan import manifest


class _Dependency(msgspec.Struct):
    version: str = "*"
    extras: list[str] = []
    python: str = ""
    platform: str = ""
    markers: str = ""
    optional: bool = False
    path: str = ""
    git: str = ""
    branch: str = ""
    tag: str = ""
    rev: str = ""
    url: str = ""
    subdirectory: str = ""

    def address(self, folder: Path) -> str:
        if self.git:
            return direct_url.of_git(self.git, self.rev or self.tag or self.branch, self.subdirectory)
        return (folder / self.path).resolve().as_uri() if self.path else direct_url.within(self.url, self.subdirectory)


def requirements(table: Mapping[str, Any], folder: Path, *, optional: bool = False) -> Iterator[str]:
    """Yield the table's required entries, or else those that only an extra brings."""
    for name, value in table.items():
        where = f"{folder / 'pyproject.toml'}: {name}"
        for option in value if isinstance(value, list) else [value]:
            entry = manifest.convert({"version": option} if isinstance(option, str) else option, _Dependency, where)
            if name.lower() != "python" and entry.optional == optional:
                yield _requirement(name, entry, folder, where)


def _requirement(name: str, entry: _Dependency, folder: Path, where: str) -> str:
    address = entry.address(folder)
    markers = [
        entry.markers,
        _python_marker(entry.python, where),
        entry.platform and f"sys_platform == '{entry.platform}'",
    ]
    marker = " and ".join(f"({each})" for each in markers if each)
    extras = f"[{','.join(entry.extras)}]" if entry.extras else ""
    wanted = f" @ {address}" if address else specifier(entry.version, where)
    return name + extras + wanted + (f" ; {marker}" if marker else "")


def specifier(constraint: str, where: str) -> str:
    return any_version_of(tuple(specifiers(constraint, where)), where)


def specifiers(constraint: str, where: str) -> list[str]:
    """One standard specifier for each alternative."""
    return [",".join(operator + version for operator, version in each) for each in _alternatives(constraint, where)]


def python_specifier(constraint: str, where: str) -> str:
    return any_python_of(specifiers(constraint, where), where)


def _python_marker(constraint: str, where: str) -> str:
    return " or ".join(
        " and ".join(
            f"python{'_full' * (version.count('.') > 1)}_version {operator} '{version}'" for operator, version in each
        )
        for each in _alternatives(constraint, where)
        if each
    )


def _alternatives(constraint: str, where: str) -> list[list[tuple[str, str]]]:
    parts = (re.findall(r"([<>=!~^]*)\s*([\w*][^\s,<>=~^]*)", each) for each in re.split(r"\|+", constraint))
    return [[clause for sign, version in each for clause in _clauses(sign, version, where)] for each in parts]


def _clauses(operator: str, version: str, where: str) -> list[tuple[str, str]]:
    if version == "*":
        return []
    if operator not in ("", "=", "==", "!="):  # Poetry takes `>=3.6.*` for `>=3.6`, and the standard forbids it.
        version = version.removesuffix(".*")
    if operator not in ("^", "~"):
        return [("==" if operator in ("", "=") else operator, version)]
    try:
        release = Version(version).release
    except InvalidVersion:
        raise InputError(f"{where}: {version!r} is not a version.") from None
    # A caret holds the first number that is not zero, and a tilde the first two.
    first = next((place for place, number in enumerate(release) if number), len(release) - 1)
    place = first if operator == "^" else min(1, len(release) - 1)
    return [(">=", version), ("<", ".".join(map(str, (*release[:place], release[place] + 1))))]
