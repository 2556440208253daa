"""Matches the `check` patterns of known issues against the names of checks."""

from __future__ import annotations

import re


def names_check(pattern: str, check: str) -> bool:
    """Say whether a pattern matches a name such as `file.py::Class::test[param]`. The pattern may leave out leading
    parts and the parameters, and `*` in it matches any text."""
    expression = ".*".join(map(re.escape, pattern.split("*")))
    return re.fullmatch(rf"(?:[^\[]*(?:::|/))?{expression}(?:\[.*\])?", check, re.DOTALL) is not None
