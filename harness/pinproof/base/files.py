"""Reading users' files and replacing ours."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import stat
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

from pinproof.base import limits
from pinproof.base.errors import InputError

# An empty file that marks a folder as one that reports are written to.
REPORT_MARK = ".pinproof-report"
_WALKING = threading.Lock()


def read_bytes(path: Path, limit: limits.Limit = limits.INPUT_BYTES) -> bytes:
    try:
        limit.enforce(path.stat().st_size, f"The size of {path}")
        content = bytearray()
        # A pipe or a device has no size, and may never end.
        with path.open("rb") as file:
            while piece := file.read(2**20):
                content += piece
                limit.enforce(len(content), f"The size of {path}")
        return bytes(content)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, source: object, errors: str = "strict") -> str:
    """Decode any form of Unicode, such as the UTF-16 that PowerShell's `>` writes. Line ends are left as they are."""
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: this is not {error.encoding} text. Save the file as UTF-8.") from None


def read_text(path: Path, errors: str = "strict") -> str:
    """Read a file of the user's, with every kind of line end turned into a line feed."""
    return decode(read_bytes(path), path, errors).replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace a file so that a reader, or a run that is killed, sees the old content or the new."""
    path = path.resolve()  # If the path is a link, replace the file that it points to.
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
    """Remove a folder if it is there, even if a cell has made parts of it read-only."""
    shutil.rmtree(path, ignore_errors=True)
    if path.is_dir() and not path.is_symlink():
        with contextlib.suppress(OSError):
            os.chmod(path, stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(folder):
                    os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def in_turn() -> Iterator[None]:
    """Let threads take turns at going through many files.

    Side by side they pass Python's lock back and forth at every system call, which takes longer than the calls do.
    Nobody waits for long, because on a network disk the calls are slow and should overlap.
    """
    is_our_turn = _WALKING.acquire(timeout=0.5)
    try:
        yield
    finally:
        if is_our_turn:
            _WALKING.release()


def digest(*parts: object) -> str:
    """A stable key for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def short_name(name: str) -> str:
    """Shorten a long name so that every file system accepts it, and keep it unique."""
    return name if len(name.encode()) <= 200 else f"{name.encode()[:180].decode(errors='ignore')}-{digest(name)[:12]}"


LARGE_BYTES = 20 * 10**6


def file_digest(path: Path, large: int = LARGE_BYTES) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return "not a file"
        if status.st_size > large:  # Hashing would be slow. Every write changes ctime, which cannot be set back.
            return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32] + ("x" if status.st_mode & stat.S_IXUSR else "")
    except OSError:
        return "unreadable"
