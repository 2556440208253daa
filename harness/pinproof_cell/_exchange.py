"""Marks the checks that write files in one cell, and those that read them in every cell."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

from pinproof_cell import _job

_Check = TypeVar("_Check", bound=Callable[..., Any])

# The marks are function attributes, because other decorators preserve those. Both hold the writing check's name.
WRITES = "_pinproof_writes"
READS = "_pinproof_reads"


def writes(check: _Check) -> _Check:
    """The check gets `files`, an empty folder. If it passes, what it left there is kept for its readers."""
    return _marked(check, WRITES, f"{check.__module__}.{check.__qualname__}")


def reads(writer: Callable[..., Any]) -> Callable[[_Check], _Check]:
    """The check runs once for each cell in which `writer` passed, and gets a copy of what it wrote as `files`."""
    if not hasattr(writer, WRITES):
        raise TypeError("reads() takes the function of a check that is marked @writes, as in @reads(test_save)")
    return lambda check: _marked(check, READS, getattr(writer, WRITES))


def _marked(check: _Check, role: str, writer: str) -> _Check:
    if hasattr(check, WRITES) or hasattr(check, READS):
        raise TypeError(f"{check.__name__} can have only one @writes or @reads")
    setattr(check, role, writer)
    return check


def writer_installed(requirement: str) -> bool:
    """Answer as `installed` does, but about the cell that wrote the files which this check reads."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    reading = _job.current().get("reading")
    if reading is None:
        raise RuntimeError("writer_installed() has an answer only inside a check that is marked @reads")
    wanted = Requirement(requirement)
    version = reading["packages"].get(canonicalize_name(wanted.name))
    return version is not None and wanted.specifier.contains(version, prereleases=True)
