"""Takes out of a text what differs between two environments even if they behave alike."""

from __future__ import annotations

import re
from collections.abc import Sequence

_INCIDENTAL = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\x1b\[[0-9;]*[A-Za-z]", ""),
        (r"\b0x[0-9a-fA-F]{6,}\b", "0x..."),
        (r"<run>[^\s'\"]*?/site-packages/", ""),
        (r"<run>[^\s'\",)]*", "<tmp>"),
        # Programs print the versions that they run on. With fewer than three parts, it could be a number.
        (r"(?<![\d.])\d+\.\d+\.\d+(?:\.?(?:a|b|rc|dev|post)\d+)*(?:\+[\w.]+)?(?!\.?\d)", "<version>"),
    )
]


def comparable(text: str, places: Sequence[Sequence[str]] = ()) -> str:
    """`places` pairs the paths of this run with the text to put in their place."""
    for path, shown in places:
        text = text.replace(path, shown)
    for pattern, replacement in _INCIDENTAL:
        text = pattern.sub(replacement, text)
    return text
