"""Notes each file and folder outside the environment that a cell reads, so that an edit is never missed.

A .pth file starts this in every Python process of the cell, as the top-level module `_pinproof_inputs`. It therefore
imports only what Python has built in or loaded already. It calls only functions that it took at the start, since a test
may patch `open` or `os.path`. Each note is a kind and a path, which the host reads as a `FileUse`.
"""

import atexit
import genericpath
import posix
import posixpath
import sys

# This file, in the environment's folder, names the file for the notes and then the folders that are not watched.
SETTINGS = "pinproof-inputs"
# For each event that starts a program, the position of the command among its arguments.
_STARTING = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}
_OPENING = ("open", "ctypes.dlopen", "sqlite3.connect", "os.link")
_EVENTS = frozenset({"exec", "import", "os.listdir", "os.scandir", "os.symlink", *_OPENING, *_STARTING})
_WRITE_ONLY, _APPENDING = posix.O_WRONLY, posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT
_LIBRARY_LIST = "/etc/ld.so.cache"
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
    getcwd, fspath = posix.getcwdb, posix.fspath
    seen: set[bytes] = set()
    links: dict[bytes, bytes] = {}
    extensions: set[str] = set()
    program_folders = [folder.rstrip(b"/") for folder in posix.environ.get(b"PATH", b"").split(b":") if folder]

    def as_bytes(path: object) -> bytes:
        name = fspath(path)  # type: ignore[call-overload]
        return bytes(name.encode(encoding, "surrogateescape") if isinstance(name, str) else name)

    def absolute(path: object) -> bytes:
        name = as_bytes(path)
        return name if name.startswith(b"/") else getcwd() + b"/" + name

    def note(kind: bytes, path: object) -> None:
        name = absolute(path)
        for link, destination in links.items():
            if (name + b"/").startswith(link + b"/"):
                name = destination + name[len(link) :]
        kind = b"maybe" if kind == b"file" and not access(name, 0) else kind
        entry = kind + b" " + name + b"\0"
        # The host resolves `..`, which can lead out of an ignored folder.
        if (b"/../" in name or not (name + b"/").startswith(ignored)) and entry not in seen:
            seen.add(entry)
            descriptor = create(record, _APPENDING, 0o600)
            write(descriptor, entry)
            close(descriptor)

    def note_source(source: str) -> None:
        """A module that is compiled already is run without its source being opened."""
        name = source.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        caller = sys._getframe(3).f_globals.get("__name__", "")
        note(b"module" if caller.startswith(("importlib", "_frozen_importlib", "_pytest")) else b"file", source)
        if name in sys.modules and object.__getattribute__(sys.modules[name], "__dict__").get("__file__") == source:
            note(b"import", source)

    def record_event(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        if event in _OPENING:
            if event != "open" or not arguments[2] & _WRITE_ONLY:
                note(b"file", arguments[0])
            if event == "ctypes.dlopen" and b"/" not in as_bytes(arguments[0]):
                note(b"libraries", _LIBRARY_LIST)
        elif event == "import":  # The path is that of a compiled extension, or None.
            note(b"file" if "." in arguments[0] else b"import", arguments[1])
            extensions.add(arguments[0])
        elif event == "exec":
            if (source := arguments[0].co_filename).startswith("/"):
                note_source(source)
        elif event == "os.symlink":  # Native code may read through the link unseen.
            link = absolute(arguments[1])
            links[link] = absolute(arguments[0]) if as_bytes(arguments[0])[:1] == b"/" else link
            note(b"named", links[link])
        elif event in _STARTING:
            command = arguments[_STARTING[event]]
            # Any program but this Python is not watched, and may look for any other, or for a library.
            if as_bytes(arguments[0]) != as_bytes(sys.executable):
                note(b"libraries", _LIBRARY_LIST)
                for each in program_folders:
                    note(b"names", each)
            folder = absolute(arguments[2] or ".") if event == "subprocess.Popen" else getcwd()
            for argument in map(as_bytes, command if isinstance(command, (list, tuple)) else [command]):
                # A shell's command is one argument, so its words count too.
                for word in (each.strip(b"'\"") for each in (argument, *argument.split())):
                    if access(path := word if word[:1] == b"/" else folder + b"/" + word, 0):
                        note(b"argument", path)
        else:
            # Importing and collecting care for the modules in a folder, and not for a report that is written there.
            frame = caller = sys._getframe(2)
            while caller.f_back and caller.f_globals.get("__name__", "").partition(".")[0] in ("pathlib", "glob"):
                caller = caller.f_back
            # Through pathlib, pytest's settings look for conftest files. Its other parts go through a test's own glob.
            own = ("importlib", "_frozen_importlib", "_pytest") if caller is frame else "_pytest.config"
            for_code = caller.f_globals.get("__name__", "").startswith(own)
            note(b"modules" if for_code else b"names", arguments[0] or ".")

    def hook(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        if event in _EVENTS:
            try:
                record_event(event, arguments)
            except (TypeError, AttributeError, ValueError, OSError):  # It is no path, or the working folder is gone.
                return

    def watch_lookups(name: str) -> None:
        """`shutil.which` and its like test whether a program exists, and Python raises no event for that."""
        test = getattr(genericpath, name)
        searched = tuple(folder.decode(encoding, "surrogateescape") + "/" for folder in program_folders)

        def watched(path: object) -> object:
            if type(path) is str and path.startswith(searched):
                hook("open", (path, "r", 0))
            return test(path)

        for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(watched, attribute, getattr(test, attribute))
        for module in (genericpath, posixpath):
            setattr(module, name, watched)

    def note_failed_extensions() -> None:
        """An extension that did not load may lack a library, and the program may then have done without it."""
        if extensions - sys.modules.keys():
            note(b"libraries", _LIBRARY_LIST)

    atexit.register(note_failed_extensions)
    watch_lookups("exists")
    watch_lookups("isfile")
    sys.addaudithook(hook)
