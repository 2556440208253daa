"""Notes each file and folder outside the environment that a cell reads, so that an edit is never missed.

A .pth file starts this in every Python process of the cell, subprocesses included.
"""

from __future__ import annotations

import os
import sys
from typing import Any

_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "import", "ctypes.dlopen", "subprocess.Popen"})
_watching = False


def watch() -> None:
    global _watching
    record = os.environ.get("PINPROOF_INPUTS")
    if not record or _watching:
        return
    _watching = True
    ours = (os.environ["PINPROOF_RUN_DIR"], os.environ["PINPROOF_STORE_DIR"], os.path.dirname(os.__file__))
    ignored = tuple(folder + os.sep for folder in (*ours, "/proc", "/sys", "/dev"))
    seen: set[bytes] = set()

    def note(kind: bytes, path: Any) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return
        try:
            name = os.path.abspath(os.fsdecode(path))
        except OSError:  # The working folder is gone.
            return
        entry = kind + os.fsencode(name) + b"\0"
        if not (name + os.sep).startswith(ignored) and entry not in seen:
            seen.add(entry)
            with open(record, "ab") as file:
                file.write(entry)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        if event == "open":
            if not arguments[2] & os.O_WRONLY:
                note(b"f", arguments[0])
        elif event == "import":
            note(b"f", arguments[1])
        elif event == "ctypes.dlopen":
            note(b"f", arguments[0])
        elif event == "subprocess.Popen":
            for argument in arguments[1]:
                if isinstance(argument, (str, os.PathLike)) and os.path.isfile(argument):
                    note(b"f", argument)
        else:
            # Importing and collecting care for the modules in a folder, not for a report written there.
            caller = sys._getframe(1).f_globals.get("__name__", "")
            for_code = caller.startswith(("importlib", "_frozen_importlib", "_pytest"))
            note(b"m" if for_code else b"d", arguments[0])

    sys.addaudithook(hook)
