"""What a check may ask about the cell it runs in. Its subprocesses get the same answers."""

from __future__ import annotations

import sys
from typing import NoReturn

from pinproof_cell import _job


class Unsupported(BaseException):
    """Ends a check as `unsupported`. It is not an Exception, so that library code cannot swallow it."""


class LackingHere(Unsupported):
    """The machine lacks something. Such a result is not stored, since the user may install it."""


def unsupported(reason: str) -> NoReturn:
    """End this check (or, at module level, this file) as `unsupported`, because this machine lacks something."""
    raise LackingHere(reason)


def installed(requirement: str) -> bool:
    """Say whether the cell's packages satisfy a requirement such as `torchrl>=0.9`, without importing the package."""
    # A test suite gets the packages below along with pytest. A script has to list them among its dependencies.
    if sys.version_info >= (3, 8):
        from importlib import metadata
    else:
        import importlib_metadata as metadata
    from packaging.requirements import Requirement

    wanted = Requirement(requirement)
    try:
        return wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def require(requirement: str, reason: str) -> None:
    """End this check as `unsupported` unless the cell's packages satisfy the requirement."""
    if not installed(requirement):
        raise Unsupported(f"needs {requirement}: {reason}")


def device() -> str:
    """Return the torch device to compute on: `cuda:0` in a real or simulated CUDA cell, else `cpu`."""
    return "cpu" if _job.current().get("device", "cpu") == "cpu" else "cuda:0"


def require_cuda() -> None:
    """End this check as `unsupported` if the cell has no CUDA device, real or simulated."""
    if device() == "cpu":
        raise Unsupported("needs a CUDA cell (--device cuda)")


def profile() -> str:
    """Return the run's `--profile`, or `default` if none was given."""
    return str(_job.current().get("profile", "default"))


def seed() -> int:
    """Return the run's `--seed`, or 0 if none was given."""
    return int(_job.current().get("seed") or 0)
