"""Changes the versions in a requirements file, and no other byte."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from pinproof.base import files, requirements
from pinproof.base.errors import CouldNotTell, InputError
from pinproof.pinfiles import requirements_txt
from pinproof.pinfiles.formats import is_toml
from pinproof.pinfiles.lines import Line
from pinproof.pinfiles.location import Location
from pinproof.pinfiles.model import Entry
from pinproof.pinfiles.pasted import is_pasted

_EXACT = re.compile(r"===?\s*(v?\d[\w.!+-]*)(?![\w.!+*-])")


class Editable:
    """A pin file that `bump` may rewrite. It keeps the original bytes, in order to notice another edit."""

    def __init__(self, source: str, markers: Mapping[str, str]) -> None:
        self._location = Location.parse(source)
        self._data = self._location.read_bytes()
        self._text = requirements_txt.decode(self._data, self._location)
        self._parser = requirements_txt.Parser(markers)
        if not is_toml(self._text) and not is_pasted(self._text):
            self._parser.read(self._location, self._text)

    def obstacle(self, name: str) -> str | None:
        """Say why the pin of this package cannot be changed, or return None if it can."""
        for entry, location, _ in self._places(name):
            if location != self._location:
                return f"it is pinned in another file ({entry.where})"
            if Version(str(entry.version)).local not in (None, "cpu"):
                return f"the index does not say which releases have a build like {entry.version}"
        return None

    def allows(self, name: str, version: str) -> bool:
        """Whether the version satisfies every range that the file gives for the package, on any line."""
        ranges = [entry.specifier for entry in self._parser.entries if entry.name == name]
        for entry, _, line in self._places(name):
            parts = requirements.requirement(line.split()[0].strip(), entry.where).specifier
            ranges += [str(part) for part in parts if part.operator not in ("==", "===") or "*" in part.version]
        return all(requirements.satisfies(version, wanted) for wanted in ranges)

    def check_writable(self) -> None:
        location, path = self._location, Path(self._location.path)
        if is_toml(self._text):
            raise InputError(
                f"--write: only its own tool can rewrite {location}. Without --write, bump lists the versions."
            )
        if is_pasted(self._text):
            raise InputError(
                f"--write: {location} is a pasted list, which no installer reads. Give `pip freeze` output."
            )
        if hashed := next((entry for entry in self._parser.entries if entry.hashed), None):
            raise InputError(
                f"--write: {hashed.where} has hashes, which new versions would not match. Without --write, bump lists "
                "the versions: give them to the tool that made the file, as in `pip-compile -P NAME==VERSION`."
            )
        writable = all(os.access(each, os.W_OK) for each in (path, path.resolve().parent))
        if location.ref is not None or not path.is_file() or not writable:
            raise InputError(f"--write: {location} is not a file that can be written to.")

    def write(self, versions: Mapping[str, str]) -> None:
        if self._location.read_bytes() != self._data:
            raise CouldNotTell(f"{self._location} was edited while bump ran, so it was left alone")
        characters = list(self._text)
        for name, version in versions.items():
            for entry, _, line in self._places(name):
                label = "+cpu" if Version(str(entry.version)).local else ""
                for found in _EXACT.finditer(line.split()[0].partition(";")[0]):
                    for offset in line.offsets[found.start(1) : found.end(1)]:
                        characters[offset] = ""
                    characters[line.offsets[found.start(1)]] = Version(version).public + label
        files.write_atomically(Path(self._location.path), self._encode("".join(characters)))

    def _encode(self, text: str) -> bytes:
        """Encode in the way that reproduces the original bytes, and keep any byte order mark that preceded them."""
        encodings = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
        used = next(each for each in encodings if self._data.endswith(self._text.encode(each, "surrogateescape")))
        mark = self._data.removesuffix(self._text.encode(used, "surrogateescape"))
        return mark + text.encode(used, "surrogateescape")

    def _places(self, name: str) -> list[tuple[Entry, Location, Line]]:
        return [place for place in self._parser.places if place[0].name == name]
