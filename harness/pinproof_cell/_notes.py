"""Notes tell the host which checks write or read files, and which values the checks recorded.

Unlike events, notes may come from any process of the cell, such as a check's subprocess.
"""

from __future__ import annotations

import json
import os
import tempfile
from typing import Any

# This environment variable holds the name of the running check.
CHECK_VARIABLE = "PINPROOF_CHECK"


def job() -> dict[str, Any]:
    """Return the host's description of this run, which is empty outside a cell."""
    if "PINPROOF_JOB" not in os.environ:
        return {}
    with open(os.environ["PINPROOF_JOB"]) as file:
        description: dict[str, Any] = json.load(file)
    return description


def leave(name: str, note: dict[str, Any]) -> None:
    """Write a note to a file of its own. The file is renamed into place, so the host never reads half of it."""
    if folder := job().get("notes"):
        descriptor, draft = tempfile.mkstemp(dir=folder)
        with os.fdopen(descriptor, "w") as file:
            json.dump(note, file)
        os.replace(draft, os.path.join(folder, f"{name}.json"))


def exists(name: str) -> bool:
    folder = job().get("notes")
    return folder is not None and os.path.exists(os.path.join(folder, f"{name}.json"))
