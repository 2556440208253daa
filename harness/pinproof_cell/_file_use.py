"""Notes which files a cell loads and who asks for each, and which files it looks for in vain.

A .pth file starts this in every Python process of the cell, as the top-level module `_pinproof_file_use`. It therefore
imports only what Python has built in. It calls only functions that it took at the start, since a test may patch `open`
or `os.path`. Each note is a kind, a path and a detail. `pinproof/run/file_use.py` reads them.
"""

import atexit
import posix
import sys

# This file, in the environment's folder, names the file for the notes and then the folders that are not watched.
SETTINGS = "pinproof-file-use"
_STARTING = frozenset({"subprocess.Popen", "os.exec", "os.posix_spawn"})
_EVENTS = _STARTING | {"exec", "import", "open", "os.listdir", "os.scandir", "ctypes.dlopen"}
# Functions with these names import a module for their caller.
_IMPORTING = frozenset({"exec_module", "load_module", "create_module", "importorskip"})
# The user's code has one of these in place of a file's name, in a doctest and in an old IPython.
_TYPED = ("<doctest", "<ipython-input")
# To read a package's source or its metadata is not to use it.
_NO_DATA = (".py", ".pyc", ".pyi", ".pth")
_APPENDING = posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT
_UNPATCHED = posix.open, posix.read, posix.write, posix.close, posix.access, posix.getcwd, posix.fspath, posix.times
_watching = False


def watch() -> None:
    global _watching
    try:
        with open(f"{sys.prefix}/{SETTINGS}", "rb") as file:
            record, *folders = file.read().decode(sys.getfilesystemencoding(), "surrogateescape").split("\0")
    except OSError:  # This process is a fork server.
        return
    if not _watching:
        _watching = True
        _watch(record, tuple(f"{folder}/" for folder in folders))


def _names_in(module: object) -> "dict[str, str]":
    """A module's variables. A lazy module would load itself if it were asked in the usual way."""
    names: dict[str, str] = object.__getattribute__(module, "__dict__") if issubclass(type(module), type(sys)) else {}
    return names


def _watch(record: str, ignored: "tuple[str, ...]") -> None:
    create, read, write, close, access, getcwd, fspath, times = _UNPATCHED
    prefix, encoding, creating = f"{sys.prefix}/", sys.getfilesystemencoding(), posix.O_CREAT
    standard = (str(sys.modules["os"].__file__).rpartition("/")[0] + "/", "<")
    seen: set[tuple[str, str, str]] = set()
    libraries: set[str] = set()
    # The file that loaded native code last, until we have looked at which libraries came with it.
    extension = ""

    def note(*notes: "tuple[str, str, str]") -> None:
        new = [each for each in notes if each not in seen]
        if new:
            seen.update(new)
            descriptor = create(record, _APPENDING, 0o600)
            write(descriptor, "".join("\0".join(each) + "\0" for each in new).encode(encoding, "surrogateescape"))
            close(descriptor)

    def absolute(path: object) -> str:
        name = fspath(path)  # type: ignore[call-overload]
        name = name if isinstance(name, str) else name.decode(encoding, "surrogateescape")
        return name if name.startswith("/") else f"{getcwd()}/{name}"

    def is_watched(path: str) -> bool:
        # The host resolves `..`, which can lead out of an ignored folder.
        return "/../" in path or not f"{path}/".startswith(ignored)

    def asker() -> str:
        """The file whose code is asking, outside the standard library. It is empty for the program that was started."""
        frame = sys._getframe()
        while frame.f_back:
            frame = frame.f_back
            module, code = str(frame.f_globals.get("__name__")), frame.f_code
            if module == "site":  # A .pth file runs in every process, whether or not anything needs its package.
                return prefix
            if code.co_filename.startswith(_TYPED) or module == "pinproof_cell._command":
                return ""
            is_passing = module.startswith("_pinproof_") or code.co_name in _IMPORTING
            if not (is_passing or code.co_filename.startswith(standard)):
                return absolute(code.co_filename)
        return ""

    def of_process(name: str) -> "list[str]":
        """The lines of a file that Linux keeps about this process."""
        parts = []
        if access(f"/proc/self/{name}", posix.R_OK):
            descriptor = create(f"/proc/self/{name}", posix.O_RDONLY)
            parts = list(iter(lambda: read(descriptor, 1 << 16), b""))
            close(descriptor)
        return b"".join(parts).decode(encoding, "surrogateescape").split("\n")

    def note_libraries(user: str) -> None:
        """Native code loads libraries without telling Python, so look at what has been mapped since the last time."""
        mapped = {line[line.index("/") :] for line in of_process("maps") if "/" in line} - libraries
        libraries.update(mapped)
        note(*(("loaded", path, user) for path in mapped if "/site-packages/" in path or path.startswith(prefix)))

    def folder_of(path: str) -> str:
        return path.partition("/site-packages/")[2].partition("/")[0]

    def note_loaded(path: str, is_native: bool = False) -> None:
        nonlocal extension
        if path.startswith(standard):
            return
        # Looking takes a millisecond, so it waits until the extension's own package has loaded.
        if extension and folder_of(path) != folder_of(extension):
            user, extension = extension, ""
            note_libraries(user)
        if is_native:
            extension = path
            libraries.add(path)
        note(("loaded", path, asker()))

    def note_name(path: str, name: str) -> None:
        """Only a top-level module, or one in a namespace package, can take the place of an installed one."""
        if not _names_in(sys.modules.get(name.rpartition(".")[0])).get("__file__"):
            note(("top", path, name))

    def note_source(source: str, is_imported: bool) -> None:
        path = absolute(source)
        note_loaded(path)
        if is_watched(path) and access(path, 0):
            if is_imported:
                note(("module", path, ""))
            parts = [part for part in path.rpartition(".")[0].split("/") if part != "__init__"]
            for name in (".".join(parts[-depth:]) for depth in (1, 2, 3)):
                if _names_in(sys.modules.get(name)).get("__file__") == source:
                    note_name(path, name)

    def note_extension(name: str, path: str) -> None:
        note_loaded(path, is_native=True)
        if is_watched(path):
            note_name(path, name)

    def note_opened(path: str, is_file: bool) -> None:
        if is_file and path.startswith(prefix) and not path.endswith(_NO_DATA) and "-info/" not in path[len(prefix) :]:
            note_loaded(path)
        elif is_watched(path) and not access(path, 0):
            note(("absent", path, ""))

    def hook(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        nonlocal extension
        if event not in _EVENTS:
            return
        try:
            if event == "exec":
                caller = sys._getframe().f_back
                module = caller.f_globals.get("__name__", "") if caller else ""
                is_imported = module.startswith(("importlib", "_frozen_importlib", "_pytest"))
                if not arguments[0].co_filename.startswith("<"):
                    note_source(arguments[0].co_filename, is_imported)
            elif event == "import":
                if arguments[1]:  # Only a compiled extension has a path here.
                    note_extension(arguments[0], absolute(arguments[1]))
            elif event == "ctypes.dlopen":
                note_loaded(absolute(arguments[0]))
                extension = asker()
            elif event in _STARTING:
                name = fspath(arguments[0])
                note_loaded(absolute(name) if "/" in name else f"{prefix}bin/{name}")
            elif event != "open" or not arguments[2] & creating:
                note_opened(absolute(arguments[0]), event == "open")
        except (TypeError, AttributeError, ValueError, OSError):  # It is no path, or the working folder is gone.
            return

    def watch_without_hooks() -> None:
        """Python 3.7 has no audit hooks. It calls this function of its own for each module, just before that runs."""
        machinery = sys.modules["_frozen_importlib"]
        prepare = machinery._init_module_attrs

        def prepared(spec, module, **options):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN003, ANN202
            try:
                if spec.has_location:
                    main = _names_in(sys.modules.get("__main__")).get("__file__")
                    if main:  # The program that was started is not imported.
                        note(("loaded", absolute(main), ""))
                    path = absolute(spec.origin)
                    note_loaded(path, is_native=path.endswith(".so"))
                    if is_watched(path):
                        note(("module", path, ""))
                        note_name(path, spec.name)
            except (TypeError, AttributeError, ValueError, OSError):
                pass
            return prepare(spec, module, **options)

        machinery._init_module_attrs = prepared  # type: ignore[attr-defined]

    def at_exit() -> None:
        try:
            note_libraries(extension or prefix)
            # Python gives a module this variable when a warning points at it, even one that is never shown.
            modules = list(sys.modules.items())
            note(*(("warned", "", name) for name, module in modules if "__warningregistry__" in _names_in(module)))
            peak = [line.split()[1] for line in of_process("status") if line.startswith("VmHWM:")]
            note(("seconds", "", str(sum(times()[:4]))), *(("kilobytes", "", each) for each in peak))
        except (TypeError, ValueError, OSError):  # The process has outlived its cell, or may no longer write there.
            return

    # A fork begins with what its parent has imported. No code of the user's has asked for that.
    files = (_names_in(module).get("__file__") for module in list(sys.modules.values()))
    try:
        note(*(("loaded", file, prefix) for file in files if isinstance(file, str) and file.startswith(prefix)))
        note_libraries(prefix)
    except OSError:  # A test may have started this process as another user.
        return
    atexit.register(at_exit)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hook)
    else:
        watch_without_hooks()
