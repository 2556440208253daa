"""Chooses the files of which a locking tool gets copies: the project, and whatever its files name, less the bulk."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from pinproof.base import limits
from pinproof.base.files import LARGE_BYTES, decode
from pinproof.base.listing import git_folders, is_generated, reach, repository_of
from pinproof.system.views.copies import Copy
from pinproof.system.views.mirror import Layout, Placement

PROJECT = ("pyproject.toml", "setup.py", "setup.cfg")
_SETTINGS = ("pyproject.toml", "uv.toml", ".pip-tools.toml", ".python-version", ".python-versions", ".tool-versions")
_NAMES_OTHERS = re.compile(r"[^.]*|setup\.py|.*\.(toml|cfg|lock|in|txt|pip)")
_PACKAGE = re.compile(r".*\.whl|.*-\d+\.\d.*\.(tar\.gz|zip)")
# A folder with this many files is taken for data. Of any other, a copy takes at most so many bytes and files.
_CROWD, _BYTES, _FILES = 1000, 200 * 10**6, 10_000


def needed(folder: Path, files: Iterable[Path], words: str) -> Layout:
    """The copy for a tool that runs in `folder` on `files`. `words` are its arguments and its settings."""
    named = _named(folder, [folder, *files, *_paths_in(words, folder)])
    real, layout = {path.resolve() for path in named}, Layout()
    folders = {path for path in real if path.is_dir()}
    repositories = {top for top in map(repository_of, folders) if top and not _holds_home(top)}
    # A folder above that is no project, as a stray `..` names, may hold all the user's other work.
    folders -= {above for above in folder.parents if not any((above / name).is_file() for name in PROJECT)}
    for top in map(str, folders | repositories):
        if not _holds_home(Path(top)) and (top == str(folder) or Path(top) in repositories or not _is_bulk(top, True)):
            layout.update(Copy.of(reach([top], _is_bulk), _BYTES, _FILES).layout)
    # A long history is worth copying only if a build may take a version from it.
    projects = (path for path in real if path.name in PROJECT)
    is_dynamic = any(path.name == "setup.py" or b"dynamic" in path.read_bytes() for path in projects)
    whole = {git_folders(str(top / ".git"))[1]: is_dynamic for top in repositories}
    whole |= {str(path): bool(_PACKAGE.fullmatch(path.name)) for path in real if path.is_file()}
    for top, is_worth_it in whole.items():
        room = limits.COPY_BYTES.value() if is_worth_it else _BYTES
        reached = reach([top], lambda path, _: path.endswith(("/.git/lfs", "/.git/annex")))
        layout.update(Copy.of(reached, room, limits.PROJECT_FILES.value() if is_worth_it else _FILES).layout)
    for link in {each for path in named for each in (path, *path.parents) if each.is_symlink()}:
        place = link.parent.resolve()
        layout.add(str(place / link.name)[1:], Placement("symlink", os.path.relpath(link.resolve(), place)))
    return layout


def _named(folder: Path, pending: list[Path]) -> set[Path]:
    """These paths, the settings above them, and all that those name in turn."""
    found: set[Path] = set()
    while pending:
        if (path := pending.pop()) in found or not os.access(path, os.R_OK):
            continue
        found.add(path)
        if path.is_dir():
            pending += (path / name for name in PROJECT)
            pending += (above / name for above in (path, *path.parents) for name in _SETTINGS)
            pending += (path / name for name in os.listdir(path) if _PACKAGE.fullmatch(name))
        elif path.is_file() and _NAMES_OTHERS.fullmatch(path.name) and path.stat().st_size < LARGE_BYTES:
            text = decode(path.read_bytes(), path, "replace")
            pending += _paths_in(text, *{path.parent, path.parent.resolve(), folder})
    return found


def _paths_in(text: str, *starts: Path) -> Iterator[Path]:
    """Each tool has its own ways to name a path, so every word and every quoted string is tried as one."""
    text = re.sub(r"(?m)(^|\s)#.*|https?://[^\s\"']*|sha256:\w+|(?<!\S)-[rcef]", " ", text).replace("\\", "/")
    words = {*re.findall(r"[\w.@+/-]+", text), *re.findall(r"""(?<=["'])[\w.][^"'\n]*(?=["'])""", text)}
    # In PDM's `${PROJECT_ROOT}/../lib`, the path begins with a slash.
    return (Path(os.path.normpath(start / word.lstrip("/"))) for word in words for start in starts)


def _holds_home(path: Path) -> bool:
    return Path.home().resolve().is_relative_to(os.path.realpath(path))


def _is_bulk(path: str, is_folder: bool) -> bool:
    """Data, environments and caches. A large folder of code stays, since a build may read its version there."""
    if not is_folder:
        return os.path.isfile(path) and os.path.getsize(path) > LARGE_BYTES
    if is_generated(path) or path.endswith("/__pycache__") or _holds_home(Path(path)):
        return True
    is_crowded = any(islice((name for _, _, names in os.walk(path) for name in names), _CROWD, None))
    marks = ("__init__.py", *PROJECT, "*/__init__.py")
    return is_crowded and not any(any(Path(path).glob(mark)) for mark in marks)
