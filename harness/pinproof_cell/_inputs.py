"""Notes each file and folder outside the environment that a cell reads, so that an edit is never missed.

A .pth file starts this in every Python process of the cell, subprocesses included. Each note is a kind and a
path, which the host reads as a `FileUse`.
"""

from __future__ import annotations

import os
import sys
from typing import Any

# The first argument of each is a file.
_OPENING = frozenset({"ctypes.dlopen", "sqlite3.connect"})
# Which argument is the command.
_STARTING = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}
# These do not try to list a folder that is not there.
_GLOBBING = frozenset({"pathlib.Path.glob", "pathlib.Path.rglob"})
_EVENTS = frozenset(
    {"open", "exec", "import", "os.listdir", "os.scandir", "os.symlink", *_OPENING, *_STARTING, *_GLOBBING}
)
_watching = False


def _file_of(module: object) -> object:
    """Avoid getattr, which would make a lazy module load."""
    try:
        return object.__getattribute__(module, "__file__")
    except AttributeError:
        return None


def watch() -> None:
    """The workspace is found from sys.prefix, since a subprocess may be started without any variables."""
    global _watching
    if _watching:
        return
    workspace = os.path.dirname(sys.prefix)
    try:
        with open(os.path.join(workspace, "unwatched"), "rb") as listing:
            tmp, *ours = os.fsdecode(listing.read()).split("\0")
    except OSError:  # This process is a fork server, or belongs to no cell.
        return
    _watching = True
    # Otherwise a subprocess without the variable would keep bytecode beside the user's own code, from run to run.
    sys.pycache_prefix = sys.pycache_prefix or os.path.join(os.path.dirname(workspace), "bytecode")
    record = os.path.join(workspace, "inputs")
    work = os.path.join(workspace, "work", "")
    writable = (work, tmp + os.sep, os.path.join(workspace, "home", ""), os.path.join(workspace, "tmp", ""))
    ignored = tuple(folder + os.sep for folder in (*ours, os.path.dirname(os.__file__), "/proc", "/sys", "/dev"))
    seen: set[bytes] = set()

    def note(kind: bytes, path: Any) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return
        try:
            name = os.path.abspath(os.fsdecode(path))
            if (name + os.sep).startswith(writable):  # The target may have linked its data into one.
                name = os.path.realpath(name)
        except (OSError, ValueError):  # The working folder is gone, or the name holds a NUL.
            return
        missed = kind == b"names" and name.startswith(work) and not os.path.exists(name)
        kind = b"missed" if missed else b"maybe" if kind == b"file" and not os.path.exists(name) else kind
        entry = kind + b" " + os.fsencode(name) + b"\0"
        if (missed or not (name + os.sep).startswith(ignored)) and entry not in seen and "\0" not in name:
            with open(record, "ab") as file:
                file.write(entry)
            seen.add(entry)

    def note_source(source: str) -> None:
        note(b"file", source)
        name = os.path.basename(source.removesuffix(".py").removesuffix(os.sep + "__init__"))
        if name in sys.modules and _file_of(sys.modules[name]) == source:
            note(b"import", source)

    def note_command(command: Any, folder: Any) -> None:
        for argument in [command] if isinstance(command, (str, bytes, os.PathLike)) else command:
            text = os.fsdecode(argument)
            for word in (text, *text.split()):  # A shell's command is one argument.
                if os.path.isfile(path := os.path.join(os.fsdecode(folder or ""), word.strip("'\""))):
                    note(b"file", path)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        if event == "open":
            if not arguments[2] & os.O_WRONLY:
                note(b"file", arguments[0])
        elif event == "import":
            note(b"file", arguments[1])  # A compiled extension, or None.
            if "." not in arguments[0]:
                note(b"import", arguments[1])
        elif event == "exec":
            # A module that an earlier cell compiled is run without its source being opened.
            if os.path.isabs(source := getattr(arguments[0], "co_filename", "")):
                note_source(source)
        elif event == "os.symlink":  # Native code may read through it unseen.
            if os.path.isabs(arguments[0]):
                note(b"files" if os.path.isdir(arguments[0]) else b"file", arguments[0])
        elif event in _GLOBBING:
            folder = os.path.join(arguments[0], os.path.dirname(str(arguments[1]).partition("*")[0]))
            if not os.path.exists(folder):
                note(b"names", folder)
        elif event in _OPENING:
            note(b"file", arguments[0])
        elif event in _STARTING:
            note_command(arguments[_STARTING[event]], arguments[2] if event == "subprocess.Popen" else None)
        else:
            # Importing and collecting care for the modules in a folder, not for a report written there.
            caller = sys._getframe(1).f_globals.get("__name__", "")
            for_code = caller.startswith(("importlib", "_frozen_importlib", "_pytest"))
            note(b"modules" if for_code else b"names", arguments[0] or os.curdir)

    sys.addaudithook(hook)
