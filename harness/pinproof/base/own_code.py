"""Where pinproof's own code lies, and a digest of it."""

from functools import cache
from pathlib import Path

import pinproof
import pinproof_cell
from pinproof.base.files import digest

HOST_PACKAGE = Path(pinproof.__file__).resolve().parent
CELL_PACKAGE = Path(pinproof_cell.__file__).resolve().parent


@cache
def code_digest() -> str:
    """Change whenever any module of pinproof does. The modules are found, never listed, so none can be forgotten."""
    modules = sorted(path for package in (HOST_PACKAGE, CELL_PACKAGE) for path in package.rglob("*.py"))
    return digest([path.read_text("utf-8") for path in modules if not path.is_relative_to(HOST_PACKAGE / "data")])
