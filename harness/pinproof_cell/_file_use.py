"""Notes which local modules a cell runs, and which files it looks for in vain.

A .pth file starts this in every Python process of the cell, as the top-level module `_pinproof_file_use`. It therefore
imports only what Python has built in. It calls only functions that it took at the start, since a test may patch `open`
or `os.path`. Each note is a kind and a path, which the host reads as `FileUse`.
"""

import posix
import sys

# This file, in the environment's folder, names the file for the notes and then the folders that are not watched.
SETTINGS = "pinproof-file-use"
_EVENTS = frozenset({"exec", "import", "open", "os.listdir", "os.scandir"})
_APPENDING = posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT
_watching = False


def watch() -> None:
    global _watching
    try:
        with open(f"{sys.prefix}/{SETTINGS}", "rb") as file:
            record, *folders = file.read().split(b"\0")
    except OSError:  # This process is a fork server.
        return
    if _watching:
        return
    _watching = True
    ignored, encoding = tuple(folder + b"/" for folder in folders), sys.getfilesystemencoding()
    create, write, close, access = posix.open, posix.write, posix.close, posix.access
    getcwd, fspath, creating = posix.getcwdb, posix.fspath, posix.O_CREAT
    seen: set[bytes] = set()

    def note(kind: bytes, path: object) -> None:
        name = fspath(path)  # type: ignore[call-overload]
        name = name.encode(encoding, "surrogateescape") if isinstance(name, str) else name
        name = name if name.startswith(b"/") else getcwd() + b"/" + name
        entry = kind + b" " + name + b"\0"
        # The host resolves `..`, which can lead out of an ignored folder.
        is_watched = (b"/../" in name or not (name + b"/").startswith(ignored)) and entry not in seen
        if is_watched and access(name, 0) != (kind == b"absent"):
            seen.add(entry)
            descriptor = create(record, _APPENDING, 0o600)
            write(descriptor, entry)
            close(descriptor)

    def note_source(source: str) -> None:
        name = source.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        if sys._getframe(2).f_globals.get("__name__", "").startswith(("importlib", "_frozen_importlib", "_pytest")):
            note(b"module", source)
        if name in sys.modules and object.__getattribute__(sys.modules[name], "__dict__").get("__file__") == source:
            note(b"top", source)

    def hook(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        if event not in _EVENTS:
            return
        try:
            if event == "exec":
                if (source := arguments[0].co_filename).startswith("/"):
                    note_source(source)
            elif event == "import":  # The path is that of a compiled extension, or None.
                if "." not in arguments[0]:
                    note(b"top", arguments[1])
            elif event != "open" or not arguments[2] & creating:
                note(b"absent", arguments[0])
        except (TypeError, AttributeError, ValueError, OSError):  # It is no path, or the working folder is gone.
            return

    sys.addaudithook(hook)
