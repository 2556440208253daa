"""Reading users' files and replacing ours."""

from __future__ import annotations

import codecs
import hashlib
import json
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path

from pinproof.base import limits
from pinproof.base.errors import InputError

# An empty file that marks a folder as one that reports are written to.
REPORT_MARK = ".pinproof-report"
_GENERATED = re.compile(r"\..*|__pycache__|node_modules|.*\.egg-info")

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def read_bytes(path: Path) -> bytes:
    try:
        limits.INPUT_BYTES.enforce(path.stat().st_size, f"The size of {path}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def encoding_of(data: bytes) -> tuple[bytes, str]:
    """The byte order mark, if there is one, and the encoding that follows it."""
    return next(((mark, name) for mark, name in _MARKS if data.startswith(mark)), (b"", "utf-8"))


def decode(data: bytes, source: object, errors: str = "strict") -> str:
    """The text, less its byte order mark and with its own line ends."""
    mark, encoding = encoding_of(data)
    body = data[len(mark) :]
    try:
        return body.decode(encoding, errors)
    except UnicodeDecodeError as error:
        line = body.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: this is not {encoding} text. Save the file as UTF-8.") from None


def read_text(path: Path, errors: str = "strict") -> str:
    """A user's file, the same whatever its byte order mark and line ends."""
    return decode(read_bytes(path), path, errors).replace("\r\n", "\n").replace("\r", "\n")


def source_files(path: Path, *, follow_links: bool = False) -> list[Path]:
    """A file, or the files below a folder, less what tools generate: hidden folders, environments, caches."""
    if not path.is_dir():
        return [path]
    found = []
    for parent, folders, names in os.walk(path, followlinks=follow_links):
        generated = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", REPORT_MARK} & {*names, *folders}
        if generated and parent != str(path):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not _GENERATED.fullmatch(name)]
        folders[:] = [name for name in folders if not (follow_links and _leads_back(Path(parent), name))]
        found += [Path(parent, name) for name in names]
    return sorted(file for file in found if file.is_file())


def _leads_back(parent: Path, name: str) -> bool:
    destination = (parent / name).resolve()
    return any(folder.resolve() == destination for folder in (parent, *parent.parents))


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace a file so that a reader, or a run that is killed, sees the old content or the new."""
    path = path.resolve()  # Write through a link, not over it.
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_tree(path: Path) -> None:
    """Remove a folder if it is there, also where a cell took away the right to."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        for parent, folders, _ in os.walk(path):
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(folder):
                    os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(path, ignore_errors=True)


def entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """As `os.scandir`, but an entry's `stat` need not look up the folder's long path again. It has no `path`."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as listing:
            yield from listing
    finally:
        os.close(descriptor)


def digest(*parts: object) -> str:
    """A stable key for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def short_name(name: str) -> str:
    """A name that any file system takes."""
    return name if len(name.encode()) <= 200 else f"{name.encode()[:180].decode(errors='ignore')}-{digest(name)[:12]}"


LARGE_BYTES = 20 * 10**6


def file_digest(path: Path, large: int = LARGE_BYTES) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return "not a file"
        if status.st_size > large:  # Any write moves ctime, and nobody can set it back.
            return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32] + ("x" if status.st_mode & stat.S_IXUSR else "")
    except OSError:
        return "unreadable"
