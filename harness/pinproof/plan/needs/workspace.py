"""The projects around a project: its uv workspace, and the sources that stand in for the index."""

import contextlib
import glob
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from pinproof.base.errors import InputError
from pinproof.plan.needs import metadata
from pinproof.plan.needs.metadata import Metadata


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
                )._folders:
                    return above
        return cls(own)

    @cached_property
    def _folders(self) -> list[Path]:
        if (table := self.root.uv.workspace) is None:
            return []

        def matching(patterns: list[str]) -> set[Path]:
            root = self.root.folder
            found = (glob.glob(f"{pattern}/pyproject.toml", root_dir=root, recursive=True) for pattern in patterns)
            return {(root / path).parent.resolve() for paths in found for path in paths}

        return sorted(matching(table.members) - matching(table.exclude))

    @cached_property
    def _members(self) -> dict[str, Path]:
        return {member.name: member.folder for member in (self.root, *map(metadata.read, self._folders))}

    def source(self, name: str, asker: Metadata) -> Path | str | None:
        """Where a dependency comes from: a path, the kind of a remote source such as "git", or None for the index."""
        for owner in (asker, self.root):
            for given in (value for key, value in owner.uv.sources.items() if canonicalize_name(key) == name):
                for source in given if isinstance(given, list) else [given]:
                    if "path" in source:
                        return (owner.folder / str(source["path"])).resolve()
                    if remote := {"git", "url"} & source.keys():
                        return remote.pop()
        return self._members.get(name)
