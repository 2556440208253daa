"""How a known issue names checks."""

from __future__ import annotations

import re


def names_check(pattern: str, check: str) -> bool:
    """Whether a pattern means a check: `file.py::Class::test[param]`, less any leading parts, with or
    without its parameters. `*` stands for anything."""
    expression = ".*".join(map(re.escape, pattern.split("*")))
    return re.fullmatch(rf"(?:[^\[]*(?:::|/))?{expression}(?:\[.*\])?", check, re.DOTALL) is not None
