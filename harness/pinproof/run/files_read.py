"""The files that a cell was seen to use. They matter where the snapshot of its project does not cover them."""

import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pinproof.base.files import LARGE_BYTES, digest, file_digest
from pinproof.run import libraries
from pinproof.run.listing import is_within


class FileUse(NamedTuple):
    # What the cell used at the path: a `file`, a file that is `maybe` absent, or of a folder its `names`, its `modules`
    # or the `files` directly in it. A `module` is a file that was imported, and an `import` is a top-level one.
    # With `libraries`, the cell may have looked for a shared library that the system lacks.
    kind: str
    path: str


def named_paths(texts: Iterable[str], start: Path) -> list[str]:
    """The paths in variables and arguments that may lead out of the project. Relative ones begin at `start`."""
    parts = (part for text in texts for part in re.split("[:=]", text))
    return [os.path.join(start, part) for part in parts if part.startswith("/") or ".." in part.split("/")]


def observed(record: Path, view_prefix: str, named: Iterable[str], ours: Iterable[Path]) -> set[FileUse]:
    """Read the cell's notes, and add the paths that were `named` to it, since Python raises no event when native code
    opens a file. Paths are those outside the view, and none lies in a folder of `ours`."""
    notes = record.read_bytes().split(b"\0")[:-1] if record.exists() else []
    uses = {FileUse(*os.fsdecode(note).split(" ", 1)) for note in notes}
    uses |= {FileUse("named", path) for path in named}
    unwatched, found = ["/proc", "/sys", "/dev", *map(str, ours)], set()
    for kind, noted in uses:
        path = os.path.normpath(noted).removeprefix(view_prefix) or "/"
        if any(
            is_within(path, folder) for folder in unwatched if not (folder == "/dev" and is_within(path, "/dev/shm"))
        ):
            continue
        if path.endswith(".pyc") and "/__pycache__/" in path:  # Its source is noted too.
            continue
        if kind == "named":
            found.add(FileUse("files" if os.path.isdir(path) else "maybe", path))
        elif kind != "argument" or os.path.isfile(path):
            found.add(FileUse("file" if kind == "argument" else kind, path))
    return found


def state(use: FileUse) -> str:
    path = Path(use.path)
    try:
        if use.kind == "libraries":
            return digest(libraries.installed())
        if use.kind == "files":
            files = _files_in(path)
            return digest([(file.name, file_digest(file, LARGE_BYTES // len(files))) for file in files])
        if use.kind in ("modules", "names"):
            return digest(_importable(path) if use.kind == "modules" else sorted(os.listdir(path)))
    except OSError:
        return "unreadable"
    return file_digest(path)


def changed_since(use: FileUse, moment_ns: int) -> bool:
    """Whether a file was edited or removed since a moment. A cell may then have read it in either state."""
    path = Path(use.path)
    try:
        if use.kind in ("modules", "files"):
            files = path.glob("*.py") if use.kind == "modules" else _files_in(path)
            return any(changed_since(FileUse("maybe", str(file)), moment_ns) for file in files)
        status = path.stat()
        watched = stat.S_ISDIR(status.st_mode) if use.kind == "names" else stat.S_ISREG(status.st_mode)
        return watched and max(status.st_ctime_ns, path.lstat().st_ctime_ns) >= moment_ns
    except OSError:
        return use.kind in ("file", "module")


def _modules_in(folder: Path) -> list[str]:
    """The modules and regular packages in a folder."""
    found = []
    for entry in os.scandir(folder):
        name = entry.name.partition(".")[0]
        if entry.name.endswith((".py", ".pyc", ".so")) or os.path.isfile(os.path.join(entry, "__init__.py")):
            found.append(name)
    return sorted(found)


def _importable(folder: Path) -> list[list[str]]:
    """The modules in a folder, and its namespace packages, which are any folders that hold code."""
    folders = [path for path in folder.iterdir() if path.name.isidentifier() and os.path.isdir(path)]
    with_code = [path.name for path in folders if any(path.glob("*.py")) or any(path.glob("*/*.py"))]
    return [_modules_in(folder), sorted(with_code)]


def _files_in(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return [folder / name for name in sorted(entry.name for entry in entries if entry.is_file())]
