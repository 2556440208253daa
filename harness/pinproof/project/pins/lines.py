"""The lines of a requirements file, as pip joins and splits them, with the place of every character."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

_PHYSICAL = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_COMMENT = re.compile(r"(?:^|\s)#")
_OPTIONS = re.compile(r"(?:^|\s)(?=--?[A-Za-z])")


@dataclass(frozen=True)
class Line:
    """A logical line, less its comment."""

    number: int
    text: str
    # The parts of the file that `text` was joined from.
    spans: tuple[range, ...]

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Where in the file each character of `text` stands, so that a version can be replaced and nothing else."""
        return tuple(offset for span in self.spans for offset in span)

    def split(self) -> tuple[str, str]:
        """The requirement, and the options that follow it. Either may be empty."""
        start = _OPTIONS.search(self.text)
        return (self.text[: start.start()], self.text[start.end() :]) if start else (self.text, "")


def logical_lines(text: str, first_line: int = 1) -> Iterator[Line]:
    spans: list[range] = []
    first = 0
    for number, physical in enumerate(_PHYSICAL.finditer(text), first_line):
        first = first if spans else number
        content = physical[1]
        if comment := _COMMENT.search(content):
            content = content[: comment.start()]
        continued = not comment and content.rstrip().endswith("\\")
        length = len(content.rstrip()) - 1 if continued else len(content)
        spans += [range(physical.start(), physical.start() + length)] if length else []
        if not continued:  # The last match is empty, so it ends a line that a final backslash left open.
            if (joined := "".join(text[span.start : span.stop] for span in spans)).strip():
                yield Line(first, joined, tuple(spans))
            spans = []
