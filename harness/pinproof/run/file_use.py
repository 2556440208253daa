"""What `pinproof_cell/_file_use.py` noted in the processes of a cell."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple


class FileUse(NamedTuple):
    """Each is a set of real paths outside the cell's environment."""

    # The source files that were imported.
    modules: frozenset[str] = frozenset()
    # The files that were imported as a top-level module or package, compiled extensions among them.
    tops: frozenset[str] = frozenset()
    # The files and folders that Python looked for and did not find.
    absent: frozenset[str] = frozenset()


def read(record: Path, view_prefix: str) -> FileUse:
    found = defaultdict(set)
    for note in record.read_bytes().split(b"\0")[:-1] if record.exists() else []:
        kind, path = os.fsdecode(note).split(" ", 1)
        found[kind].add(os.path.normpath(path).removeprefix(view_prefix))
    absent = frozenset(path for path in found["absent"] if "/__pycache__" not in path)
    return FileUse(frozenset(found["module"]), frozenset(found["top"]), absent)
