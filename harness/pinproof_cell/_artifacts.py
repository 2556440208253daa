"""Artifacts tell the host which checks write or read files, what they recorded, and how they used a simulated GPU.

Unlike events, they may come from any process of the cell, such as a check's subprocess.
"""

from __future__ import annotations

import json
import os
from typing import Any

from pinproof_cell import _job

# A test may patch these while a mark is due. In a tuple, even pyfakefs does not find them.
_UNPATCHED = os.open, os.close
_CREATING = os.O_WRONLY | os.O_CREAT


def leave(name: str, content: dict[str, Any]) -> None:
    """Write an artifact to a file of its own. The file is renamed into place, so the host never reads half of it."""
    folder = _job.current().get("artifacts")
    if folder:
        draft = f"{folder}/{name}.{os.getpid()}"
        with os.fdopen(os.open(draft, _CREATING | os.O_TRUNC, 0o600), "w") as file:
            json.dump(content, file)
        os.replace(draft, os.path.join(folder, f"{name}.json"))


def exists(name: str) -> bool:
    folder = _job.current().get("artifacts")
    return folder is not None and os.path.exists(os.path.join(folder, f"{name}.json"))


def mark(name: str) -> None:
    """Leave an empty file, whose name says it all. That is safe at any moment of a check."""
    create, close = _UNPATCHED
    folder = _job.current().get("artifacts")
    if folder:
        close(create(f"{folder}/{name}", _CREATING, 0o600))
