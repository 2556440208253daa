"""The local files that a result depends on: those a target plainly has, and those its cell was seen to read."""

import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pinproof.base.files import LARGE_BYTES, digest, file_digest, read_text, source_files
from pinproof.plan import project
from pinproof.plan.targets import Suite, Target

# The files that pytest takes settings from, in its own order, each with the section that it looks for.
_PYTEST_SETTINGS = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": None,
    "tox.ini": r"^\[pytest\]",
    "setup.cfg": r"^\[tool:pytest\]",
}
_QUOTED_PATH = re.compile(r"""["']([\w./-][\w ./-]{0,200})(?=["'])""")
_EXTENSION = re.compile(r"\w\.[A-Za-z]\w{0,11}\Z")
_BUILDS_A_PATH = re.compile(r"""/ *f?["']|[Pp]ath|join""")
_NOT_FILES = ("/proc", "/sys", "/dev")


class FileUse(NamedTuple):
    # What the cell used at the path: a `file`, a file that is `maybe` absent, or of a folder its `names`, its `modules`
    # or the `files` directly in it. `import` is a top-level module, and `missed` a folder that was not there to list.
    kind: str
    path: str


def _folders(target: Target) -> list[Path]:
    """The folders from the target's own up to its root."""
    return [folder for folder in (target.folder, *target.folder.parents) if folder.is_relative_to(target.root)]


def pytest_settings(target: Target) -> Path | None:
    for folder in _folders(target):
        for name, section in _PYTEST_SETTINGS.items():
            if (folder / name).is_file() and _has_section(folder / name, section):
                return folder / name
    return None


def _has_section(path: Path, section: str | None) -> bool:
    if section is None:
        return project.tool_table(project.read_pyproject(path.parent), "pytest") is not None
    return re.search(section, read_text(path, "replace"), re.MULTILINE) is not None


def declared_digest(target: Target) -> str:
    """The target's own files, and those that pytest looks for around it, present or not."""
    # A manifest reaches a result through the lock and the settings, so editing a note reruns nothing.
    files = [file for file in source_files(target.path) if file != target.path / "scenario.toml"]
    if isinstance(target, Suite):
        files += [
            folder / name for folder in _folders(target) for name in ("conftest.py", "__init__.py", *_PYTEST_SETTINGS)
        ]
    return digest(target.path, [(file, file_digest(file)) for file in files])


def observed(record: Path, root: Path, given: Iterable[str]) -> set[FileUse]:
    """The files that a cell depended on.

    Python raises no event when native code opens a file, or when one is only looked for. So a path also counts
    if local code spells it out, or if it was `given` in a variable or an argument.
    """
    noted = {use for use in _noted(record) if use.kind not in ("import", "missed")}
    sources = [Path(use.path) for use in noted if use.kind == "file" and use.path.endswith(".py")]
    paths = (part for text in given for part in re.split("[:=]", text) if part.startswith("/"))
    named = {use for source in sources for use in _named_in(source, root)} | set(map(_entry, paths))
    return noted | {use for use in named if not any(map(Path(use.path).is_relative_to, _NOT_FILES))}


def _noted(record: Path) -> set[FileUse]:
    notes = record.read_bytes().split(b"\0")[:-1] if record.exists() else []
    return {FileUse(*os.fsdecode(note).split(" ", 1)) for note in notes}


def _entry(path: str) -> FileUse:
    return FileUse("files" if os.path.isdir(path) else "maybe", path)


def imported(record: Path) -> dict[str, Path]:
    """The top-level modules that came from outside the environment, each with its file or folder."""
    files = (Path(use.path) for use in _noted(record) if use.kind == "import")
    paths = (file.parent if file.name == "__init__.py" else file for file in files)
    return {path.name.partition(".")[0]: path for path in paths}


def missed_folder(record: Path, work: Path, target: Target) -> Path | None:
    """A folder of the user's that the cell tried to list in its own working folder, and never made there."""
    absent = sorted(Path(path) for kind, path in _noted(record) if kind == "missed" and not os.path.exists(path))
    meant = (folder / path.relative_to(work) for path in absent for folder in (target.root, target.folder))
    return next(filter(os.path.isdir, meant), None)


def _named_in(source: Path, root: Path) -> set[FileUse]:
    """Names are looked up beside the code, above it as far as `root`, and in the folders there that it names."""
    try:
        lines = source.read_text(errors="replace").splitlines()
    except OSError:
        return set()
    words: set[str] = set()
    names: set[str] = set()
    for line in lines:
        words.update(found := _QUOTED_PATH.findall(line))
        names.update(found if found and _BUILDS_A_PATH.search(line) else filter(_EXTENSION.search, found))
    # A format string's folder, as in f"data/{name}.h5".
    names.update(re.findall(r"""(?:["']|\}/)([\w./-]+)/[\w.-]*\{""", "\n".join(lines)))
    around = {str(folder) for folder in source.parents if folder == source.parent or folder.is_relative_to(root)}
    above = set(map(str, source.parents))

    def below(folders: Iterable[str], parts: Iterable[str]) -> set[str]:
        return {os.path.normpath(os.path.join(folder, part)) for folder in folders for part in parts}

    folders = set(filter(os.path.isdir, below(around, words)))
    near = below(around, names)
    present = set(filter(os.path.exists, near | below(folders, names)))
    present |= set(filter(os.path.exists, below(filter(os.path.isdir, present), names)))
    # Not the folders that hold the code, nor ones like /tmp: any log written there would count as an edit.
    present = {path for path in present - above if not os.path.isdir(path) or len(Path(path).parts) > 2}
    return set(map(_entry, present | {path for path in near if not os.path.exists(path)}))


def state(use: FileUse) -> str:
    kind, path = use.kind, Path(use.path)
    if kind in ("file", "maybe"):
        return file_digest(path)
    try:
        if kind == "files":
            files = _files_in(path)
            return digest([(file.name, file_digest(file, LARGE_BYTES // len(files))) for file in files])
        return digest(_importable(path) if kind == "modules" else sorted(os.listdir(path)))
    except OSError:
        return "unreadable"


def _files_in(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return [folder / name for name in sorted(entry.name for entry in entries if entry.is_file())]


def modules_in(folder: Path) -> list[str]:
    """The modules and regular packages in a folder."""
    found = []
    for entry in os.scandir(folder):
        name = entry.name.partition(".")[0]
        if entry.name.endswith((".py", ".pyc", ".so")) or os.path.isfile(os.path.join(entry, "__init__.py")):
            found.append(name)
    return sorted(found)


def _importable(folder: Path) -> list[list[str]]:
    """The modules in a folder, and its namespace packages, which are any folders that hold code."""
    folders = [path for path in folder.iterdir() if path.name.isidentifier() and os.path.isdir(path)]
    with_code = [path.name for path in folders if any(path.glob("*.py")) or any(path.glob("*/*.py"))]
    return [modules_in(folder), sorted(with_code)]


def changed_since(use: FileUse, moment_ns: int) -> bool:
    """Whether a file was edited or removed since a moment. A cell may then have read it in either state."""
    kind, path = use.kind, Path(use.path)
    try:
        if kind == "modules":
            return any(changed_since(FileUse("maybe", str(module)), moment_ns) for module in path.glob("*.py"))
        if kind == "files":
            return any(changed_since(FileUse("maybe", str(file)), moment_ns) for file in _files_in(path))
        status = path.stat()
        watched = stat.S_ISDIR(status.st_mode) if kind == "names" else stat.S_ISREG(status.st_mode)
        return watched and max(status.st_ctime_ns, path.lstat().st_ctime_ns) >= moment_ns
    except OSError:
        return kind == "file"
