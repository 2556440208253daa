"""The packages of an environment, read from their metadata. None of them is imported."""

import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinproof.base.errors import CouldNotTell, InputError
from pinproof.pinfiles.model import Entry, PinFile
from pinproof.system.processes import Command, Processes

_MARK = "pinproof:"
_DESCRIBE = f"import json, sys; print('\\n{_MARK}' + json.dumps([sys.version_info[:2], sys.path]))"


def active_python() -> str:
    """Find the user's active Python. It is often not ours, since pinproof may be installed as a separate tool."""
    if folder := os.environ.get("VIRTUAL_ENV"):
        return folder
    return shutil.which("python") or shutil.which("python3") or sys.executable


def read_environment(python: str) -> PinFile:
    """`python` is an interpreter, a command that names one, or an environment's folder."""
    version, folders = _describe(python)
    entries: dict[str, Entry] = {}
    ignored = []
    # Of two copies, the earlier on the path is the one that is imported.
    for distribution in metadata.distributions(path=[folder for folder in folders if folder]):
        name, written = _name_and_version(distribution)
        try:
            entries.setdefault(name, Entry(name, python, str(Version(written))))
        except InvalidVersion:
            ignored.append(f"{python}: {name or 'a package'} has no valid version, so it was not looked up.")
    return PinFile(python, tuple(entries.values()), ignored=tuple(ignored), python=f"=={version}.*")


def _name_and_version(distribution: metadata.Distribution) -> tuple[str, str]:
    """Search the metadata for two fields. Parsing all of it would take most of a second in a large environment."""
    text = ""
    with contextlib.suppress(UnicodeDecodeError):
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        text = text or distribution.read_text("") or ""  # An old .egg-info is one file.
    name, version = (re.search(rf"(?m)^{field}: *(\S+)", text) for field in ("Name", "Version"))
    return canonicalize_name(name[1]) if name else "", version[1] if version else ""


def _describe(python: str) -> tuple[str, list[str]]:
    program = shutil.which(os.path.join(python, "bin/python") if os.path.isdir(python) else python)
    if program is None:
        raise InputError(f"--env: {python} is neither a Python interpreter nor the folder of an environment.")
    with tempfile.TemporaryDirectory() as name, contextlib.closing(Processes(Path(name))) as processes:
        log = Path(name, "answer")
        # Resolving a link would leave the environment. The empty working folder keeps a user's json.py from loading.
        ended = processes.run(Command([os.path.abspath(program), "-c", _DESCRIBE], os.environ, Path(name), log, 60))
        answer = re.search(rf"(?m)^{_MARK}(.*)", log.read_text(errors="replace"))
    if ended.code is None:
        raise CouldNotTell(f"{python} did not answer in a minute")
    if ended.code or not answer:
        raise InputError(f"--env: {python} did not answer as a Python interpreter does (exit code {ended.code}).")
    (major, minor), folders = json.loads(answer[1])
    return f"{major}.{minor}", folders
