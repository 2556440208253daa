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
_QUOTED_PATH = re.compile(r"""["']([\w./-][\w ./-]{0,200})(?=["'])""")
_EXTENSION = re.compile(r"\w\.[A-Za-z]\w{0,11}\Z")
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
    """What a cell noted, each a letter and a path: `f` a file, `a` a file that was absent, `d` a folder, or
    `m` a folder that it looked for modules in."""
    noted = set(map(os.fsdecode, record.read_bytes().split(b"\0")[:-1])) if record.exists() else set()
    sources = [Path(entry[1:]) for entry in noted if entry.startswith("f") and entry.endswith(".py")]
    return noted | {f"a{path}" for source in sources for path in _named_in(source)}


def _named_in(source: Path) -> set[Path]:
    """Python raises no event when native code opens a file, or when one is only looked for. So a file name
    that local code spells out counts as read: beside that code, and in any folder there that it also names."""
    try:
        words = set(_QUOTED_PATH.findall(source.read_text(errors="replace")))
    except OSError:
        return set()
    folders = {source.parent, *filter(os.path.isdir, (source.parent / word for word in words))}
    names = [word for word in words if _EXTENSION.search(word)]
    found = {folder / name for folder in folders for name in names if os.path.isfile(folder / name)}
    return found | {source.parent / name for name in names}


def state(entry: str) -> str:
    kind, path = entry[0], Path(entry[1:])
    if kind in "fa":
        return file_digest(path)
    try:
        return digest(_importable(path) if kind == "m" else sorted(os.listdir(path)))
    except OSError:
        return "unreadable"


def modules_in(folder: Path) -> list[str]:
    """The modules and regular packages in a folder."""
    found = []
    for entry in os.scandir(folder):
        name = entry.name.partition(".")[0]
        if entry.name.endswith((".py", ".pyc", ".so")) or os.path.isfile(os.path.join(entry, "__init__.py")):
            found.append(name)
    return sorted(found)


def _importable(folder: Path) -> list[list[str]]:
    """With namespace packages, which are any folders that hold code."""
    folders = [path for path in folder.iterdir() if path.name.isidentifier() and os.path.isdir(path)]
    with_code = [path.name for path in folders if any(path.glob("*.py")) or any(path.glob("*/*.py"))]
    return [modules_in(folder), sorted(with_code)]


def changed_since(entry: str, moment_ns: int) -> bool:
    """What was edited, replaced or removed while the run went on may have been read in either state."""
    kind, path = entry[0], Path(entry[1:])
    try:
        if kind == "m":
            return any(changed_since(f"a{module}", moment_ns) for module in path.glob("*.py"))
        status = path.stat()
        watched = stat.S_ISDIR(status.st_mode) if kind == "d" else stat.S_ISREG(status.st_mode)
        return watched and max(status.st_ctime_ns, path.lstat().st_ctime_ns) >= moment_ns
    except OSError:
        return kind == "f"
