"""What GitHub's runner gives to a step, and takes from it."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def given(name: str) -> str:
    return os.environ.get(name, "").strip()


def event() -> Any:
    """The event that started the workflow."""
    return json.loads(Path(path).read_bytes()) if (path := given("GITHUB_EVENT_PATH")) else {}


def append(variable: str, line: str) -> None:
    """Add to the step's outputs or to its summary."""
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        print(line, file=file)


def git(*words: str, env: Mapping[str, str] | None = None) -> str | None:
    """What git prints, or None if it fails."""
    variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    done = subprocess.run(["git", *words], env=variables, stdout=subprocess.PIPE, check=False)
    return None if done.returncode else os.fsdecode(done.stdout).strip()
