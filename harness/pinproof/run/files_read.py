"""The local files that a result depends on: those a target plainly has, and those its cell was seen to read."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path

from pinproof.base.files import LARGE_BYTES, digest, file_digest, read_text, source_files
from pinproof.plan import project
from pinproof.plan.targets import Suite, Target

# In pytest's own order, each with the section that makes it pytest's.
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


def _folders(target: Target) -> list[Path]:
    """From the target's folder up to its root."""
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


def observed(record: Path, root: Path, given: Iterable[str]) -> set[str]:
    """What a cell depended on, each a letter and a path: `f` a file, `a` a file that may be absent,
    `d` the names in a folder, `m` its modules, or `t` the content of the files directly in it.

    Python raises no event when native code opens a file, or when one is only looked for. So a path also counts
    if local code spells it out, or if it was `given` in a variable or an argument.
    """
    noted = {entry for entry in _noted(record) if entry[0] in "fadmt"}
    sources = [Path(entry[1:]) for entry in noted if entry.startswith("f") and entry.endswith(".py")]
    paths = (part for text in given for part in re.split("[:=]", text) if part.startswith("/"))
    named = {entry for source in sources for entry in _named_in(source, root)} | set(map(_entry, paths))
    return noted | {entry for entry in named if not any(map(Path(entry[1:]).is_relative_to, _NOT_FILES))}


def _noted(record: Path) -> set[str]:
    return set(map(os.fsdecode, record.read_bytes().split(b"\0")[:-1])) if record.exists() else set()


def _entry(path: str) -> str:
    return ("t" if os.path.isdir(path) else "a") + path


def imported(record: Path) -> dict[str, Path]:
    """The top-level modules (`i`) that came from outside the environment, each with its file or folder."""
    files = (Path(entry[1:]) for entry in _noted(record) if entry.startswith("i"))
    paths = (file.parent if file.name == "__init__.py" else file for file in files)
    return {path.name.partition(".")[0]: path for path in paths}


def missed_folder(record: Path, work: Path, target: Target) -> Path | None:
    """A folder of the user's that the cell tried to list in its own working folder (`w`), and never made there."""
    absent = sorted(Path(entry[1:]) for entry in _noted(record) if entry[0] == "w" and not os.path.exists(entry[1:]))
    meant = (folder / path.relative_to(work) for path in absent for folder in (target.root, target.folder))
    return next(filter(os.path.isdir, meant), None)


def _named_in(source: Path, root: Path) -> set[str]:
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


def state(entry: str) -> str:
    kind, path = entry[0], Path(entry[1:])
    if kind in "fa":
        return file_digest(path)
    try:
        if kind == "t":
            files = _files_in(path)
            return digest([(file.name, file_digest(file, LARGE_BYTES // len(files))) for file in files])
        return digest(_importable(path) if kind == "m" else sorted(os.listdir(path)))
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
    """With namespace packages, which are any folders that hold code."""
    folders = [path for path in folder.iterdir() if path.name.isidentifier() and os.path.isdir(path)]
    with_code = [path.name for path in folders if any(path.glob("*.py")) or any(path.glob("*/*.py"))]
    return [modules_in(folder), sorted(with_code)]


def changed_since(entry: str, moment_ns: int) -> bool:
    """What was edited, replaced or removed while the run went on may have been read in either state."""
    kind, path = entry[0], Path(entry[1:])
    try:
        if kind == "m":
            return any(changed_since(f"a{module}", moment_ns) for module in path.glob("*.py"))
        if kind == "t":
            return any(changed_since(f"a{file}", moment_ns) for file in _files_in(path))
        status = path.stat()
        watched = stat.S_ISDIR(status.st_mode) if kind == "d" else stat.S_ISREG(status.st_mode)
        return watched and max(status.st_ctime_ns, path.lstat().st_ctime_ns) >= moment_ns
    except OSError:
        return kind == "f"
