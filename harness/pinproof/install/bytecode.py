"""Compiled bytecode that cells share from run to run.

Python trusts a .pyc by its header, and a full disk or a power cut can leave the header without the rest.
The import that then raises would look like the library's fault.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from pinproof.base.files import entries
from pinproof.system.machine import Interpreter
from pinproof.system.processes import Processes

# Every file in a folder that is older than this stamp was seen to load.
_STAMP = ".checked"
# File systems round their times, some to whole seconds.
_MARGIN_NS = 10**9
_LOAD = "import marshal, sys\nfor path in sys.argv[1:]: marshal.loads(open(path, 'rb').read()[16:]).co_code"
_AT_A_TIME = 400


def discard_damaged(folders: Iterable[Path], python: Interpreter, processes: Processes) -> None:
    """Remove new .pyc files that do not load. Only the Python that wrote them can test that."""
    moment = time.time_ns() - _MARGIN_NS
    new = {folder: list(_written_since(folder, _checked_until(folder))) for folder in folders}
    paths = [path for its_paths in new.values() for path in its_paths]
    env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    for start in range(0, len(paths), _AT_A_TIME):
        batch = paths[start : start + _AT_A_TIME]
        if processes.capture([python.path, "-I", "-S", "-c", _LOAD, *batch], env)[0]:
            for path in batch:
                Path(path).unlink(missing_ok=True)
    for folder in (folder for folder, its_paths in new.items() if its_paths):
        with contextlib.suppress(OSError):
            (folder / _STAMP).touch()
            os.utime(folder / _STAMP, ns=(moment, moment))


def _checked_until(folder: Path) -> int:
    try:
        return (folder / _STAMP).stat().st_mtime_ns
    except OSError:
        return 0


def _written_since(folder: Path, moment_ns: int) -> Iterator[str]:
    pending = [str(folder)]
    while pending:
        parent = pending.pop()
        with contextlib.suppress(OSError):
            for entry in entries(parent):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{parent}/{entry.name}")
                elif entry.name.endswith(".pyc") and _changed_since(entry, moment_ns):
                    yield f"{parent}/{entry.name}"


def _changed_since(entry: os.DirEntry[str], moment_ns: int) -> bool:
    try:
        return entry.stat().st_ctime_ns >= moment_ns
    except OSError:  # Another run has just discarded it.
        return False
