"""A user's file as it was saved, so that an edit keeps its encoding and notices another edit."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pinproof.base import files
from pinproof.base.errors import CouldNotTell
from pinproof.base.listing import repository_of
from pinproof.plan import project
from pinproof.rewriting import journal

# The places of some characters in a text. They need not be adjacent, since a line may be continued.
Offsets = tuple[int, ...]


@dataclass(frozen=True)
class SavedFile:
    path: Path
    data: bytes

    @classmethod
    def at(cls, path: Path, data: bytes) -> SavedFile:
        """Links among the folders are resolved, so that one file has one path. The file itself may be a link."""
        return cls(path.parent.resolve() / path.name, data)

    @classmethod
    def read(cls, path: Path) -> SavedFile:
        return cls.at(path, files.read_bytes(path))

    @cached_property
    def text(self) -> str:
        return files.decode(self.data, self.path, "surrogateescape")

    @property
    def plain_text(self) -> str:
        """The text with line feeds alone."""
        return re.sub(r"\r\n?", "\n", self.text)

    def edited(self, replacements: Mapping[Offsets, str]) -> bytes:
        characters = list(self.text)
        for offsets, replacement in replacements.items():
            for offset in offsets:
                characters[offset] = ""
            characters[offsets[0]] = replacement
        return self._encode("".join(characters))

    def rewritten(self, plain_text: str) -> bytes:
        """Another text, saved with this file's line ends and encoding."""
        line_end = re.search(r"\r\n?|\n", self.text)
        return self._encode(plain_text.replace("\n", line_end[0] if line_end else "\n"))

    def _encode(self, text: str) -> bytes:
        encoding: str = json.detect_encoding(self.data)
        # Python would write the byte order mark of this machine in place of the file's.
        if self.data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            text, encoding = f"\N{BYTE ORDER MARK}{text}", f"{encoding}-be"
        return text.encode(encoding, "surrogateescape")


def write_together(contents: Mapping[SavedFile, bytes]) -> None:
    """Change all of these files or none. One whose content stays is only checked for an edit by someone else."""
    for file in contents:
        if files.read_bytes(file.path) != file.data:
            raise CouldNotTell(f"{file.path} was edited while bump ran, so nothing was written")
    changes = {file.path: (file.data, data) for file, data in contents.items() if data != file.data}
    journal.write(changes, repository_of(Path.cwd()) or project.current().root)
