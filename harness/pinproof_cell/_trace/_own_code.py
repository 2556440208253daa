"""Tells the user's own code from that of libraries."""

from __future__ import annotations

import glob
import os
import re
import sysconfig
from collections.abc import Collection, Iterator, Sequence
from types import FrameType
from typing import Optional

# A file, the number of a notebook's cell, and a line.
Place = tuple[str, Optional[int], int]
_NOT_OWN = (os.path.dirname(os.__file__) + "/", os.path.dirname(os.path.dirname(__file__)) + "/")


class OwnCode:
    def __init__(self, folders: Sequence[str], packages: Collection[str] = ()) -> None:
        """Files are named from the first of `folders`. `packages` are the user's own among the installed ones."""
        self._folders = tuple(os.path.join(folder, "") for folder in folders)
        self._names: dict[str, str | None] = dict(_installed_files(packages))
        self._cells: dict[str, int] = {}

    def name(self, path: str) -> str | None:
        """The name to show for a file, or None if the file is not the user's."""
        if path not in self._names:
            is_own = path.startswith(self._folders) and not path.startswith(_NOT_OWN) and "/site-packages/" not in path
            self._names[path] = os.path.relpath(path, self._folders[0]) if is_own else None
        return self._names[path]

    def add_cell(self, compiled_as: str, notebook: str, number: int) -> None:
        self._names[compiled_as], self._cells[compiled_as] = self.name(notebook), number

    def innermost(self, frame: FrameType | None) -> Place | None:
        """The line of the user's that this frame is working for."""
        while frame:
            if name := self.name(frame.f_code.co_filename):
                return name, self._cells.get(frame.f_code.co_filename), frame.f_lineno or frame.f_code.co_firstlineno
            frame = frame.f_back
        return None


def _installed_files(packages: Collection[str]) -> Iterator[tuple[str, str]]:
    site = sysconfig.get_path("purelib")
    for record in glob.glob(os.path.join(glob.escape(site), "*.dist-info", "RECORD")):
        distribution = os.path.basename(os.path.dirname(record)).partition("-")[0]
        if re.sub(r"[_.]+", "-", distribution).lower() in packages:
            with open(record, encoding="utf-8") as lines:
                yield from ((os.path.join(site, name), name) for name in (line.rsplit(",", 2)[0] for line in lines))
