"""Changes several of the user's files together, so that not even a kill leaves them disagreeing for good.

Each is written in place, since only that keeps its owner, its hard links and a mount on it. A journal holds the old and
the new contents meanwhile, and the next command settles what a killed one left.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pinproof.base.terminal import say
from pinproof.system.cache import Cache

NAME = ".pinproof-journal"
# The system cuts a write short only at the end of a page.
_PAGE = 4096
# Each file's old content and its new one.
Changes = Mapping[Path, tuple[bytes, bytes]]


def write(changes: Changes, project: Path) -> None:
    """The journal lies in the project if it can, since a container's cache may not outlive the kill."""
    fits = os.access(project, os.W_OK) and all(_is_inside(path, project) for path in changes)
    folder = project if fits else Cache().root
    entries = {os.path.relpath(path, folder): [each.decode("latin-1") for each in changes[path]] for path in changes}
    with _locked(folder):
        # The files may hold passwords. The folder's owner must be able to settle what root began.
        descriptor = os.open(folder / NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with contextlib.suppress(OSError):
                os.fchown(descriptor, folder.stat().st_uid, -1)
            _overwrite(descriptor, json.dumps(entries).encode())
            for path, (_, new) in changes.items():
                _overwrite(path, new)
        except BaseException:
            _settle(folder)
            raise
        (folder / NAME).unlink()


def recover() -> None:
    """Settle any write that was cut short in the project that holds the current folder."""
    for folder in (Path.cwd(), *Path.cwd().parents, Cache().root):
        try:
            if os.path.isfile(folder / NAME):
                with _locked(folder):
                    _settle(folder)
        except OSError as error:
            say(f"pinproof: a `bump --write` was cut short, and {folder / NAME} cannot be settled: {error}")


def _settle(folder: Path) -> None:
    journal, changes = folder / NAME, {}
    # In a shared folder such as /tmp, a stranger's journal must not steer what we write.
    if not journal.exists() or journal.lstat().st_uid not in (os.geteuid(), folder.stat().st_uid):
        return
    with contextlib.suppress(ValueError, TypeError, AttributeError):  # No file is touched before the journal is whole.
        for name, (old, new) in json.loads(journal.read_bytes()).items():
            if _is_inside(path := Path(os.path.normpath(folder / name)), folder) or folder == Cache().root:
                changes[path] = old.encode("latin-1"), new.encode("latin-1")
    now = {path: path.read_bytes() if path.is_file() else b"" for path in changes}
    edited = [path for path in changes if not _is_ours(now[path], *changes[path])]
    is_done = all(now[path] == new for path, (_, new) in changes.items())
    # An edit is never overwritten, so the other files follow the side that it was made on.
    sides = {_side(now[path], *changes[path]) for path in edited} or {int(is_done)}
    side = sides.pop() if len(sides) == 1 else None
    for path in (path for path in changes if path not in edited):
        if now[path] not in (changes[path] if side is None else [changes[path][side]]):
            _overwrite(path, changes[path][side or 0])
    journal.unlink()
    if changes:
        outcome = "They may disagree, so lock again." if side is None else ("It is undone.", "It is finished.")[side]
        kept = "".join(f" {os.path.relpath(path)} was edited since, and stays as it is." for path in edited)
        say(f"pinproof: a `bump --write` of {', '.join(map(os.path.relpath, changes))} was cut short. {outcome}{kept}")


def _is_ours(now: bytes, old: bytes, new: bytes) -> bool:
    """Whether a file holds either content, or what a kill leaves while one is written over the other."""
    cuts = ((a, b, cut) for a, b in ((old, new), (new, old)) for cut in (*range(0, len(a), _PAGE), len(a)))
    return any(now == a[:cut] + b[cut:] for a, b, cut in cuts)


def _side(now: bytes, old: bytes, new: bytes) -> int | None:
    """0 if an edited file has the lines that set the old content apart, 1 if those of the new, and otherwise None."""
    lines, before, after = (set(each.splitlines()) for each in (now, old, new))
    return next(
        (side for side, own in enumerate((before, after)) if now and not (lines ^ own) & (before ^ after)), None
    )


def _is_inside(path: Path, folder: Path) -> bool:
    """A journal may come with a checkout, so it is obeyed only for that checkout's own files."""
    return path.resolve().is_relative_to(folder) and ".git" not in path.resolve().parts


def _overwrite(file: Path | int, content: bytes) -> None:
    with open(file, "r+b") as opened:
        opened.write(content)
        opened.truncate()
        os.fsync(opened.fileno())


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps another command from taking a write that is under way for one that was killed."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network disks cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
