"""pip's format: requirements and constraints files, `pip freeze`, pip-compile's output, pinproof's own locks."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinproof.base import files, requirements
from pinproof.base.errors import InputError, suggest
from pinproof.lock import lockfile
from pinproof.pinfiles.lines import Line, logical_lines
from pinproof.pinfiles.location import Location
from pinproof.pinfiles.markers import holds
from pinproof.pinfiles.model import Entry, PinFile, Unindexed

_SHORT = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url", "-f": "--find-links"}
_INDEX = {"--index-url", "--pypi-url", "--extra-index-url", "--find-links"}
_WITH_VALUE = {
    *_SHORT.values(),
    *_INDEX,
    *("--hash", "--trusted-host", "--no-binary", "--only-binary", "--use-feature", "--config-settings"),
    *("--global-option", "--install-option", "--all-releases", "--only-final"),
}
_FLAGS = {"--no-index", "--pre", "--prefer-binary", "--require-hashes"}
_NAMED_URL = re.compile(r"([\w.-]+)\s*(\[[^\]]*\])?\s*@\s*(\S+)")
_MADE_FOR = re.compile(
    r"(?mi)^#.*(?:pip-compile with python |uv pip compile .*--python-version[ =]|cell: \S+?-py)(3\.\d+)"
)


@dataclass
class Parser:
    """Collects the entries of a file and of the files that it includes."""

    markers: Mapping[str, str]
    # As in pip, a relative path starts at the current folder, not at the folder of the file.
    start: Path = field(default_factory=Path.cwd)
    entries: list[Entry] = field(default_factory=list)
    unindexed: list[Unindexed] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    # The file and the line of each exact pin.
    places: list[tuple[Entry, Location, Line]] = field(default_factory=list)

    def read(self, location: Location, text: str, wanted: bool = True, within: tuple[str, ...] = ()) -> None:
        within = (*within, location.identity)
        for line in logical_lines(_without_overlay(text)):
            where = f"{location}, line {line.number}"
            written, rest = line.split()
            options = _options(rest, where)
            if written.strip():
                hashes = frozenset(value for name, value in options if name == "--hash")
                entry = self._requirement(written.strip(), where, wanted)
                if entry:
                    self.entries.append(replace(entry, hashes=hashes))
                    self.places += [(self.entries[-1], location, line)] if entry.version else []
            for name, value in options:
                if written.strip() and name in ("--requirement", "--constraint", "--editable"):
                    raise InputError(f"{where}: {name} needs a line of its own.")
                if name in ("--requirement", "--constraint"):
                    self._include(location, value, where, name == "--requirement" and wanted, within)
                elif name == "--editable":
                    self._from_elsewhere(value, where, wanted)
                elif name == "--hash" and not written.strip():
                    raise InputError(f"{where}: this hash follows no requirement. End the line before it with \\.")
                elif name not in ("--hash", "--require-hashes"):
                    hint = " pinproof uses one index: --index-url, or uv's setting." if name in _INDEX else ""
                    self.ignored.append(f"{where}: {name} is ignored.{hint}")

    def _include(self, parent: Location, path: str, where: str, wanted: bool, within: tuple[str, ...]) -> None:
        if "://" in path:
            raise InputError(f"{where}: what lies behind a URL can change. Download the file, and give its path.")
        location = parent.beside(path.replace("\\", "/"))
        if location.identity in within:
            raise InputError(f"{where}: {location} includes itself.")
        try:
            text = decode(location.read_bytes(), location)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        self.read(location, text, wanted, within)

    def _requirement(self, text: str, where: str, wanted: bool) -> Entry | None:
        is_folder = re.fullmatch(r"[\w.-]+/[\w./-]*(\[.*\])?", text)
        if "://" in text or _NAMED_URL.match(text) or requirements.is_path(text) or is_folder:
            self._from_elsewhere(text, where, wanted)
            return None
        parsed = requirements.requirement(text, where)
        if parsed.name == "python":
            raise InputError(f"{where}: Python is not a package. Remove the line, and use --python.")
        if not holds(parsed.marker, self.markers, where):
            return None
        version = _exact(parsed, where)
        return Entry(
            parsed.name, where, version, "" if version else str(parsed.specifier), frozenset(parsed.extras), wanted
        )

    def _from_elsewhere(self, text: str, where: str, wanted: bool) -> None:
        text, *marker = re.split(r"\s;|;\s", text, maxsplit=1)
        try:
            if marker and not holds(Marker(marker[0].strip()), self.markers, where):
                return
        except InvalidMarker:
            raise InputError(f"{where}: what follows the `;` is not an environment marker.") from None
        named = _NAMED_URL.fullmatch(text.strip())
        address = named[3] if named else text.strip()
        egg = re.search(r"[#&]egg=([\w.-]+)", address) or re.search(r"(\w+)-\d[^/]*\.whl\b", address)
        name = canonicalize_name(named[1] if named else egg[1] if egg else "")
        path = "" if "://" in address else address
        if address.startswith("file:"):
            path = unquote(urlsplit(address).path)
        extras = (named and named[2]) or ""
        absolute = f"{self.start / path}{extras}" if path else ""
        self.unindexed.append(Unindexed(name, where, absolute, files.digest(address), wanted))


def read(location: Location, text: str, markers: Mapping[str, str], start: Path) -> PinFile:
    parser = Parser(markers, start)
    parser.read(location, text)
    made_for = _MADE_FOR.search(text.replace("\N{NO-BREAK SPACE}", " "))
    python = f"=={made_for[1]}.*" if made_for else ""
    return PinFile(str(location), tuple(parser.entries), tuple(parser.unindexed), tuple(parser.ignored), python)


def decode(data: bytes, location: Location) -> str:
    """pip allows any bytes in a comment. Those that are not UTF-8 are kept, so that a rewrite can restore them."""
    return files.decode(data, location, "surrogateescape")


def _without_overlay(text: str) -> str:
    """Blank out the test tools in a lock that pinproof wrote. They are not the user's pins, but later lines are."""
    section = rf"(?m)^{re.escape(lockfile.OVERLAY_HEADING)}[^\r\n]*(?:(?:\r\n|\r|\n)[^\r\n]+)*"
    return re.sub(section, lambda found: re.sub(r"[^\r\n]", " ", found[0]), text)


def _exact(parsed: Requirement, where: str) -> str | None:
    exact = [part.version for part in parsed.specifier if part.operator in ("==", "===") and "*" not in part.version]
    if not exact:
        return None
    try:
        version = Version(exact[0])
    except InvalidVersion:
        raise InputError(f"{where}: {exact[0]!r} is not a version.") from None
    if not parsed.specifier.contains(exact[0], prereleases=True):
        raise InputError(f"{where}: no version satisfies {parsed.name}{parsed.specifier}.")
    return str(version)


def _options(text: str, where: str) -> list[tuple[str, str]]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        words = list(lexer)
    except ValueError:
        raise InputError(f"{where}: a quotation mark is never closed.") from None
    options: list[tuple[str, str]] = []
    while words:
        word = words.pop(0)
        if not word.startswith("-"):
            raise InputError(f"{where}: an option is followed by text that does not belong to it.")
        name, _, value = (
            word.partition("=") if word.startswith("--") else (_SHORT.get(word[:2], word[:2]), "", word[2:])
        )
        if name not in _WITH_VALUE | _FLAGS:
            raise InputError(f"{where}: {name} is no option of pip's. {suggest(name, _WITH_VALUE | _FLAGS)}")
        if name == "--editable":  # A marker may follow its value.
            return [*options, (name, text.partition(word[: len(word) - len(value)])[2].strip().strip("\"'"))]
        if name in _WITH_VALUE and not value:
            if not words:
                raise InputError(f"{where}: {name} needs a value.")
            value = words.pop(0)
        options.append((name, value))
    return options
