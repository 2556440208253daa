"""The local files that a result depends on: those a target plainly has, and those its cell was seen to read."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from pathlib import Path

from pinproof.files import digest, read_text, source_files
from pinproof.targets import Target

# In pytest's own order, each with the section that makes it pytest's.
_PYTEST_SETTINGS = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": r"^\s*\[\s*tool\.pytest",
    "tox.ini": r"^\[pytest\]",
    "setup.cfg": r"^\[tool:pytest\]",
}
_LARGE = 20 * 10**6


def file_digest(path: Path) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return "not a file"
        if status.st_size > _LARGE:  # Any write moves ctime, and nobody can set it back.
            return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    except OSError:
        return "unreadable"


def _folders(target: Target) -> list[Path]:
    """From the target's folder up to its root."""
    return [folder for folder in (target.folder, *target.folder.parents) if folder.is_relative_to(target.root)]


def pytest_settings(target: Target) -> Path | None:
    for folder in _folders(target):
        for name, section in _PYTEST_SETTINGS.items():
            if (folder / name).is_file() and re.search(section, read_text(folder / name, "replace"), re.MULTILINE):
                return folder / name
    return None


def declared_digest(target: Target) -> str:
    """The target's own files, and those that pytest looks for around it, present or not."""
    # A manifest reaches a result through the lock and the settings, so editing a note reruns nothing.
    files = [file for file in source_files(target.path) if file != target.path / "scenario.toml"]
    if target.kind != "script":
        files += [
            folder / name for folder in _folders(target) for name in ("conftest.py", "__init__.py", *_PYTEST_SETTINGS)
        ]
    return digest(target.path, [(file, file_digest(file)) for file in files])


def observed(record: Path) -> set[str]:
    """What a cell noted: `f` and a file, `d` and a folder, or `m` and a folder that it looked for modules in."""
    return set(map(os.fsdecode, record.read_bytes().split(b"\0")[:-1])) if record.exists() else set()


def state(entry: str) -> str:
    kind, path = entry[0], Path(entry[1:])
    if kind == "f":
        return file_digest(path)
    try:
        names = sorted(os.listdir(path))
    except OSError:
        return "unreadable"
    return digest(modules_in(path) if kind == "m" else names)


def modules_in(folder: Path) -> list[str]:
    """The names that can be imported from a folder."""
    found = []
    for entry in os.scandir(folder):
        name = entry.name.partition(".")[0]
        if entry.name.endswith((".py", ".pyc", ".so")) or os.path.isfile(os.path.join(entry, "__init__.py")):
            found.append(name)
    return sorted(found)


def changed_since(entry: str, moment_ns: int) -> bool:
    """A file that was edited while the run went on may have been read in either state."""
    try:
        status = os.stat(entry[1:])
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_ctime_ns >= moment_ns
