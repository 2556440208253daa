"""Takes out of a text what differs between two environments even if they behave alike."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pinproof_cell._incidental import without_incidentals

_CURSOR_MOVEMENT = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Programs print the versions that they run on. With fewer than three parts, it could be a number.
_VERSION = re.compile(r"(?<![\d.])\d+\.\d+\.\d+(?:\.?(?:a|b|rc|dev|post)\d+)*(?:\+[\w.]+)?(?!\.?\d)")


def comparable(text: str, places: Sequence[Sequence[str]] = ()) -> str:
    return _VERSION.sub("<version>", _CURSOR_MOVEMENT.sub("", without_incidentals(text, places)))
