"""What a check may ask about the cell it runs in.

The answers travel in environment variables, so subprocesses of a check get the same ones.
"""

from __future__ import annotations

import os
from typing import NoReturn


class Unsupported(BaseException):
    """Ends a check as `unsupported`. Not an Exception, so that library code cannot swallow it."""


class LackingHere(Unsupported):
    """The machine lacks something. Such a result is not stored, since the user may install it."""


def unsupported(reason: str) -> NoReturn:
    """End this check (or, at module level, this file) as `unsupported`, because this machine lacks something."""
    raise LackingHere(reason)


def installed(requirement: str) -> bool:
    """Whether the cell's packages satisfy a requirement such as `torchrl>=0.9`. Imports nothing of it."""
    from importlib import metadata

    # pytest depends on packaging, so only a script has to list it itself.
    from packaging.requirements import Requirement

    wanted = Requirement(requirement)
    try:
        return wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def require(requirement: str, reason: str) -> None:
    """Be `unsupported` unless the cell's packages satisfy the requirement."""
    if not installed(requirement):
        raise Unsupported(f"needs {requirement}: {reason}")


def device() -> str:
    """The torch device to compute on: `cuda:0` in a real or simulated CUDA cell, else `cpu`."""
    return "cpu" if os.environ.get("PINPROOF_DEVICE", "cpu") == "cpu" else "cuda:0"


def require_cuda() -> None:
    """Be `unsupported` in a CPU cell."""
    if device() == "cpu":
        raise Unsupported("needs a CUDA cell (--device cuda)")


def profile() -> str:
    """The run's `--profile`; `default` without one."""
    return os.environ.get("PINPROOF_PROFILE", "default")


def seed() -> int:
    """The run's `--seed`; 0 without one."""
    return int(os.environ.get("PINPROOF_SEED", "0"))
