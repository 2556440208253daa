"""From a file name to its pins. The format is told from the content, since a copy may have any name."""

import re
from collections.abc import Mapping
from pathlib import Path

from pinproof.base.errors import InputError
from pinproof.pinfiles import lock_toml, pasted, requirements_txt
from pinproof.pinfiles.location import Location
from pinproof.pinfiles.markers import for_python
from pinproof.pinfiles.model import PinFile, check_agreement

# Matches a TOML table header or `key = value` line. No line of a requirements file looks like either.
_TOML = re.compile(r"""(?m)^[ \t]*(\[\[?[\w."' -]+\]\]?[ \t]*$|[\w"-]+[ \t]*=[ \t]*["'\[{])""")


def read_pins(source: str, markers: Mapping[str, str], start: Path | None = None) -> PinFile:
    """What a file, or `REF:PATH` in git, says on the platform that `markers` describe.

    Every line is in the result, or has a marker that is false here, or raises an InputError that names it.
    Relative paths in a requirements file begin at `start`, or else at the current folder.
    """
    location = Location.parse(source)
    text = requirements_txt.decode(location.read_bytes(), location)
    if text.lstrip().startswith("{"):
        raise InputError(
            f"{location}, line 1: this is JSON. For a Pipfile.lock, give what `pipenv requirements` prints."
        )
    if pasted.is_pasted(text):
        file = pasted.read(location, text)
    elif is_toml(text):
        file = lock_toml.read(location, re.sub(r"\r\n?", "\n", text), markers)
    else:
        file = requirements_txt.read(location, text, markers, start or Path.cwd())
    check_agreement(file)
    return file


def read_for_its_python(source: str) -> PinFile:
    """As `read_pins`, on this machine with the file's `nearest_python`, which need not be installed."""
    file = read_pins(source, for_python())
    markers = for_python(file.nearest_python)
    return file if markers == for_python() else read_pins(source, markers)


def is_toml(text: str) -> bool:
    return bool(_TOML.search(text.replace("\r", "\n")))
