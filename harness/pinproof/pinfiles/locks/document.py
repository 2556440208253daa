"""What the readers of all locks share."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinproof.base import files, limits, requirements
from pinproof.base.errors import InputError, suggest
from pinproof.base.sources import IndexSource
from pinproof.pinfiles.location import Location
from pinproof.pinfiles.model import Entry, PinFile, Unindexed
from pinproof.plan import manifest, project

_T = TypeVar("_T")
Locked = Entry | Unindexed


@dataclass(frozen=True)
class Document:
    location: Location
    text: str
    table: dict[str, Any]
    markers: Mapping[str, str]
    # The folder in which the lock's tool would be run.
    start: Path
    # The extras and groups that the cell takes from its project. They decide between those that conflict.
    taken: Collection[str] = ()

    @cached_property
    def folder(self) -> Path:
        return self.location.folder.resolve()

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        return self.location.pyproject()

    def parsed(self, kind: type[_T]) -> _T:
        return manifest.convert(self.table, kind, str(self.location))

    def settings(self, tool: str, kind: type[_T], folder: str = ".") -> _T:
        """A tool's table in the pyproject.toml that lies beside the lock, or in a folder below it."""
        pyproject = self.pyproject if folder == "." else self.location.pyproject(folder)
        where = f"{self.location.beside(f'{folder}/pyproject.toml')} [tool.{tool}]"
        return manifest.convert(project.tool_table(pyproject, tool) or {}, kind, where)

    def selected(self, available: Iterable[str]) -> set[str]:
        """The extras and groups that the user named, as in `uv.lock[cpu]`."""
        known = set(map(canonicalize_name, available))
        for name in sorted(self.location.selection - known):
            raise InputError(f"{self.location} has no extra or group {name!r}. {suggest(name, known)}")
        return set(self.location.selection)

    def places(self, table: str, count: int) -> list[str]:
        """Where each package's table begins."""
        limits.PINS.enforce(count, f"The number of packages in {self.location}")
        lines = [n for n, line in enumerate(self.text.split("\n"), 1) if line.strip().startswith(f"[[{table}]]")]
        if len(lines) != count:  # The packages are inline tables, so they have no header lines.
            return [f"{self.location}, {table}[{n}]" for n in range(count)]
        return [f"{self.location}, line {n}" for n in lines]

    def on_disk(self, name: str, where: str, path: str) -> Unindexed:
        local = str((self.folder / path).resolve())
        return Unindexed(requirements.package_name(name, where), where, local, files.digest(path))

    def pin_file(self, found: Iterable[Locked], python: str) -> PinFile:
        """An extra may lock another version of a package that is installed anyway. The installed one counts."""
        first: dict[str, Locked] = {}
        for item in sorted(found, key=lambda item: not item.wanted):
            other = first.setdefault(item.name, item)
            if other.wanted == item.wanted and described(other) != described(item):
                raise InputError(
                    f"{item.where}: {item.name} is locked as both {described(other)} and {described(item)}, and the "
                    "lock does not say which applies here. Export it as a requirements file, and give that."
                )
        items = [item for _, item in sorted(first.items())]
        return PinFile(
            str(self.location),
            tuple(item for item in items if isinstance(item, Entry)),
            tuple(item for item in items if isinstance(item, Unindexed)),
            python=str(requirements.specifier(python, f"{self.location}, its range of Pythons")),
        )


def described(item: Locked) -> str:
    return str(item.version) if isinstance(item, Entry) else item.path or "a URL"


def release(
    name: str, version: str | None, where: str, index: IndexSource | None, hashes: Iterable[str | None]
) -> Entry:
    try:
        normal = str(Version(version or ""))
    except InvalidVersion:
        raise InputError(f"{where}: {name} has no valid version.") from None
    return Entry(requirements.package_name(name, where), where, normal, index=index, hashes=_complete(hashes))


def archive(name: str, where: str, url: str, subdirectory: str | None, hashes: Iterable[str | None]) -> Unindexed:
    url += f"#subdirectory={subdirectory}" if subdirectory else ""
    name = requirements.package_name(name, where)
    return Unindexed(name, where, identity=files.digest(url), url=url, hashes=_complete(hashes))


def checkout(name: str, where: str, url: str, commit: str, subdirectory: str | None, vcs: str = "git") -> Unindexed:
    # git also takes `git@host:repo`, for which a requirement has no form.
    url = re.sub(r"\A([\w.-]+@[\w.-]+):", r"ssh://\1/", url.removeprefix(f"{vcs}+"))
    return archive(name, where, f"{vcs}+{url}" + (f"@{commit}" if commit else ""), subdirectory, ())


def _complete(hashes: Iterable[str | None]) -> frozenset[str]:
    """If one of a package's files has no hash, the others' hashes must not rule that file out."""
    given = set(hashes)
    return frozenset(filter(None, given)) if all(given) else frozenset()
