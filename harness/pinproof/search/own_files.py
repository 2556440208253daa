"""The user's own source files, and what each imports."""

import contextlib
from pathlib import Path

from pinproof.base import limits
from pinproof.base.errors import InputError
from pinproof.base.files import read_text
from pinproof.base.listing import source_files
from pinproof.plan.targets import notebook_code
from pinproof.project.imports import Imports, imports_of


def imports_below(root: Path) -> dict[Path, Imports]:
    """By the real path of each module, script and notebook. Only the folder's own files are read if it is `/`."""
    found = {}
    for path in source_files(root.resolve(), room=0 if root == root.parent else limits.PROJECT_FILES.value()):
        with contextlib.suppress(InputError, OSError):  # Python could not run it either.
            if path.suffix in (".py", ".ipynb"):
                found[path] = imports_of(read_text(path, "replace") if path.suffix == ".py" else notebook_code(path))
    return found
