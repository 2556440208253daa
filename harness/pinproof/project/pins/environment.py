"""The packages of an environment, read from their metadata. None of them is imported."""

import contextlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable
from importlib import metadata

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinproof.base import requirements
from pinproof.base.errors import CouldNotTell, InputError
from pinproof.model.sightings import Requires
from pinproof.project.pins.model import IndexEntry, PinFile
from pinproof.system.processes import Command, outside_a_run

_REQUIRES = re.compile(r"(?m)^Requires-Dist: *(?!.*\bextra *==)(.*[<>=].*)")
_MARK = "pinproof:"
_DESCRIBE = f"import json, sys; print('\\n{_MARK}' + json.dumps([sys.version_info[:3], sys.path]))"


def active_python() -> str:
    """Find the user's active Python. It is often not ours, since pinproof may be installed as a separate tool."""
    if folder := os.environ.get("VIRTUAL_ENV"):
        return folder
    return shutil.which("python") or shutil.which("python3") or sys.executable


def read_environment(python: str) -> tuple[PinFile, Requires]:
    """The packages, and what each requires. `python` is an interpreter, its command, or an environment's folder."""
    version, folders = _describe(python)
    entries: dict[str, IndexEntry] = {}
    requires: dict[str, dict[str, str]] = {}
    ignored = []
    # Of two copies, the earlier on the path is the one that is imported.
    for distribution in metadata.distributions(path=[folder for folder in folders if folder]):
        headers = _headers(distribution)
        name, written = canonicalize_name(_field(headers, "Name")), _field(headers, "Version")
        try:
            entries.setdefault(name, IndexEntry(name, python, str(Version(written))))
            requires.setdefault(
                f"{name}=={Version(written).public}", _requirements(_REQUIRES.findall(headers), version)
            )
        except InvalidVersion:
            ignored.append(f"{python}: {name or 'a package'} has no valid version, so it was not looked up.")
    minor = version.rpartition(".")[0]
    return PinFile(python, tuple(entries.values()), ignored=tuple(ignored), python=f"=={minor}.*"), requires


def _headers(distribution: metadata.Distribution) -> str:
    """The metadata as text, to be searched. Parsing all of it would take most of a second in a large environment."""
    text = ""
    with contextlib.suppress(UnicodeDecodeError):
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        text = text or distribution.read_text("") or ""  # An old .egg-info is one file.
    return text.partition("\n\n")[0]


def _field(headers: str, name: str) -> str:
    found = re.search(rf"(?m)^{name}: *(\S+)", headers)
    return found[1] if found else ""


def corrected_requirements(file: PinFile) -> Requires:
    """What the pins require for which the file has corrected metadata."""
    stated = {f"{name}=={version}": file.options.corrected(name, version) for name, version in file.versions.items()}
    return {
        pin: _requirements(texts, f"{file.nearest_python}.99") for pin, texts in stated.items() if texts is not None
    }


def _requirements(texts: Iterable[str], python: str) -> dict[str, str]:
    """The specifier for each package that a release requires without any extra."""
    markers = {"python_full_version": python, "python_version": python.rpartition(".")[0], "extra": ""}
    found: dict[str, str] = {}
    for text in texts:
        # Old metadata may hold a line that packaging refuses.
        with contextlib.suppress(ValueError):
            wanted = requirements.parsed(text)
            if wanted.specifier and (not wanted.marker or wanted.marker.evaluate(markers)):
                found[wanted.name] = str(wanted.specifier & found.get(wanted.name, ""))
    return found


def _describe(python: str) -> tuple[str, list[str]]:
    program = shutil.which(os.path.join(python, "bin/python") if os.path.isdir(python) else python)
    if program is None:
        raise InputError(f"--env: {python} is neither a Python interpreter nor the folder of an environment.")
    with outside_a_run() as (processes, folder):
        log = folder / "answer"
        # Resolving a link would leave the environment. The empty working folder keeps a user's json.py from loading.
        ended = processes.run(Command([os.path.abspath(program), "-c", _DESCRIBE], os.environ, folder, log, 60))
        answer = re.search(rf"(?m)^{_MARK}(.*)", log.read_text(errors="replace"))
    if ended.code is None:
        raise CouldNotTell(f"{python} did not answer in a minute")
    if ended.code or not answer:
        raise InputError(f"--env: {python} did not answer as a Python interpreter does (exit code {ended.code}).")
    version, folders = json.loads(answer[1])
    return ".".join(map(str, version)), folders
