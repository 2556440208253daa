"""The lines of a requirements file, as pip joins and splits them, with the place of every character."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_PHYSICAL = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_COMMENT = re.compile(r"(?:^|\s)#")
_OPTIONS = re.compile(r"(?:^|\s)(?=--?[A-Za-z])")


@dataclass(frozen=True)
class Line:
    """A logical line, less its comment."""

    number: int
    text: str
    # Where in the file each character of `text` stands, so that a version can be replaced and nothing else.
    offsets: tuple[int, ...]

    def split(self) -> tuple[str, str]:
        """The requirement, and the options that follow it. Either may be empty."""
        start = _OPTIONS.search(self.text)
        return (self.text[: start.start()], self.text[start.end() :]) if start else (self.text, "")


def logical_lines(text: str) -> Iterator[Line]:
    offsets: list[int] = []
    first = 0
    for number, physical in enumerate(_PHYSICAL.finditer(text), 1):
        first = first if offsets else number
        content = physical[1]
        if comment := _COMMENT.search(content):
            content = content[: comment.start()]
        continued = not comment and content.rstrip().endswith("\\")
        length = len(content.rstrip()) - 1 if continued else len(content)
        offsets += range(physical.start(), physical.start() + length)
        if not continued:  # The last match is empty, so it ends a line that a final backslash left open.
            if (joined := "".join(text[offset] for offset in offsets)).strip():
                yield Line(first, joined, tuple(offsets))
            offsets = []
