"""Chooses the files of a project that its build is given. Each is read for the wheel's key, and copied for a build."""

import os
from collections import defaultdict
from functools import cache
from pathlib import Path

from pinproof.base.files import LARGE_BYTES, source_files

_MOST_FILES = 1000


def build_files(project: Path) -> list[Path]:
    """setuptools would pack what an earlier build left in build/, deleted modules included."""
    leftovers = (f"{project}/build/", f"{project}/dist/")
    return [file for file in source_files(project, follow_links=True) if not str(file).startswith(leftovers)]


def without_data(project: Path, files: list[Path]) -> list[Path]:
    """Leave out datasets and checkpoints: whatever is large or has many files, and is neither code nor in a package."""

    @cache
    def is_in_package(folder: str) -> bool:
        is_inside = folder.startswith(f"{project}/")
        return is_inside and (os.path.exists(f"{folder}/__init__.py") or is_in_package(os.path.dirname(folder)))

    groups: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if file.suffix != ".py" and not is_in_package(os.path.dirname(file)):
            groups[str(file).removeprefix(f"{project}/").partition("/")[0]].append(file)
    bulky = (
        each for each in groups.values() if len(each) > _MOST_FILES or sum(map(os.path.getsize, each)) > LARGE_BYTES
    )
    left_out = {file for each in bulky for file in each}
    return [file for file in files if file not in left_out]
