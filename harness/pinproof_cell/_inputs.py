"""Notes each file and folder outside the environment that a cell reads, so that an edit is never missed.

A .pth file starts this in every Python process of the cell, subprocesses included.
"""

from __future__ import annotations

import os
import sys
from typing import Any

# The first argument of each is a file.
_OPENING = frozenset({"ctypes.dlopen", "sqlite3.connect"})
# Which argument is the command.
_STARTING = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}
_EVENTS = frozenset({"open", "exec", "import", "os.listdir", "os.scandir", *_OPENING, *_STARTING})
_watching = False


def watch() -> None:
    global _watching
    record = os.environ.get("PINPROOF_INPUTS")
    if not record or _watching:
        return
    _watching = True
    runs = os.path.dirname(os.environ["PINPROOF_RUN_DIR"])  # Shared bytecode can name another run's folder.
    ours = [runs, os.environ["PINPROOF_STORE_DIR"], os.path.dirname(os.__file__)]
    tmp = os.environ.get("TMPDIR", os.sep)
    ours += [tmp] if os.path.realpath(tmp).startswith(runs + os.sep) else []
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
        if not (name + os.sep).startswith(ignored) and entry not in seen and "\0" not in name:
            with open(record, "ab") as file:
                file.write(b"a" + entry[1:] if kind == b"f" and not os.path.exists(name) else entry)
            seen.add(entry)

    def note_command(command: Any, folder: Any) -> None:
        for argument in [command] if isinstance(command, (str, bytes, os.PathLike)) else command:
            text = os.fsdecode(argument)
            for word in (text, *text.split()):  # A shell's command is one argument.
                if os.path.isfile(path := os.path.join(os.fsdecode(folder or ""), word.strip("'\""))):
                    note(b"f", path)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        if event == "open":
            if not arguments[2] & os.O_WRONLY:
                note(b"f", arguments[0])
        elif event == "import":
            note(b"f", arguments[1])
        elif event == "exec":
            # A module that an earlier cell compiled is run without its source being opened.
            if os.path.isabs(source := getattr(arguments[0], "co_filename", "")):
                note(b"f", source)
        elif event in _OPENING:
            note(b"f", arguments[0])
        elif event in _STARTING:
            note_command(arguments[_STARTING[event]], arguments[2] if event == "subprocess.Popen" else None)
        else:
            # Importing and collecting care for the modules in a folder, not for a report written there.
            caller = sys._getframe(1).f_globals.get("__name__", "")
            for_code = caller.startswith(("importlib", "_frozen_importlib", "_pytest"))
            note(b"m" if for_code else b"d", arguments[0] or os.curdir)

    sys.addaudithook(hook)
