"""Write in one cell, read in another: which check reads which files. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from pinproof.plan.cells import Cell


class Role(msgspec.Struct, frozen=True):
    """A check that writes or reads, as its cell described it."""

    check: str
    # The writing function.
    writer: str
    # The check's parameters.
    case: dict[str, str]
    # A writer's folder: its name in the workspace, and once kept, the digest of its content.
    folder: str


@dataclass(frozen=True)
class Reading:
    """What a cell is given in order to read another's files."""

    writer: Cell
    packages: Mapping[str, str]
    # The digest of the folder that each reading check gets.
    folders: Mapping[str, str]


def reading_id(reader: Cell, writer: Cell) -> str:
    return f"{reader.id}+{writer.label}"


def match(readers: Sequence[Role], written: Sequence[Role]) -> dict[str, str]:
    """Each reader's folder. One whose writer did not pass has none."""
    folders = {}
    for reader in readers:
        fitting = [
            role for role in written if role.writer == reader.writer and role.case.items() <= reader.case.items()
        ]
        # One function is several checks where classes inherit it or files import it.
        beside = [role for role in fitting if _parent(role) == _parent(reader)]
        if fitting:
            folders[reader.check] = (beside or fitting)[0].folder
    return folders


def _parent(role: Role) -> str:
    return role.check.partition("[")[0].rpartition("::")[0]
