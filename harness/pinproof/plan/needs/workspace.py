"""The projects around a project: its uv workspace, and the sources that stand in for the index."""

import contextlib
import glob
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from pinproof.base import direct_url
from pinproof.base.errors import InputError
from pinproof.plan.needs import metadata
from pinproof.plan.needs.metadata import Metadata


@dataclass(frozen=True)
class Source:
    # A folder, a wheel or a URL.
    place: Path | str
    # Where this does not hold, the package comes from an index.
    marker: str = ""


@dataclass(frozen=True)
class Workspace:
    """A project that belongs to no workspace is the root of one with no other member."""

    root: Metadata

    @classmethod
    def around(cls, own: Metadata) -> "Workspace":
        for folder in () if own.uv.workspace else own.folder.parents:
            # A faulty file above the project is most likely someone else's.
            with contextlib.suppress(InputError):
                if (folder / "pyproject.toml").is_file() and own.folder in (
                    above := cls(metadata.read(folder))
                ).folders:
                    return above
        return cls(own)

    @cached_property
    def folders(self) -> list[Path]:
        if (table := self.root.uv.workspace) is None:
            return []

        def matching(patterns: list[str]) -> set[Path]:
            root = self.root.folder
            found = (glob.glob(f"{pattern}/pyproject.toml", root_dir=root, recursive=True) for pattern in patterns)
            return {(root / path).parent.resolve() for paths in found for path in paths}

        return sorted(matching(table.members) - matching(table.exclude))

    @cached_property
    def _members(self) -> dict[str, Path]:
        return {member.name: member.folder for member in (self.root, *map(metadata.read, self.folders))}

    def sources(self, name: str, asker: Metadata) -> list[Source]:
        """The places other than an index that a dependency comes from."""
        for owner in (asker, self.root):
            for given in (value for key, value in owner.uv.sources.items() if canonicalize_name(key) == name):
                tables = given if isinstance(given, list) else [given]
                if found := [source for table in tables if (source := _source(table, owner.folder))]:
                    return found
        return [Source(self._members[name])] if name in self._members else []


def _source(table: Mapping[str, Any], folder: Path) -> Source | None:
    said = {key: str(value) for key, value in table.items()}
    marker, subdirectory = said.get("marker", ""), said.get("subdirectory", "")
    if "git" in said:
        revision = said.get("rev") or said.get("tag") or said.get("branch", "")
        return Source(direct_url.of_git(said["git"], revision, subdirectory), marker)
    if "url" in said:
        return Source(direct_url.within(said["url"], subdirectory), marker)
    return Source((folder / said["path"]).resolve(), marker) if "path" in said else None
