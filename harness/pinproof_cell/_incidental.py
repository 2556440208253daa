"""Takes out of a text what differs between any two cells: colours, addresses and the paths of the run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

# Signatures are made with these, and users' known issues match on signatures, so a change here can orphan an issue.
_PATTERNS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\x1b\[[0-9;]*m", ""),
        (r"\b0x[0-9a-fA-F]{5,}\b", "0x..."),
        (r"(?:<run>|(?<![\w>.])/)[^\s'\"]{0,4096}?/site-packages/", ""),
        (r"(?:<run>|(?<![\w>.])(?:/private)?/(?:var/)?tmp/)[^\s'\",)]*", "<tmp>"),
    )
]


def without_incidentals(text: str, places: Iterable[Sequence[str]]) -> str:
    """`places` pairs the paths of this run with the text to put in their place."""
    for path, shown in places:
        text = text.replace(path, shown)
    for pattern, replacement in _PATTERNS:
        text = pattern.sub(replacement, text)
    return text
