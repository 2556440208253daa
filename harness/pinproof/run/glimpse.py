"""What an ordinary run shows of its behaviour. It decides only whether a watched run is worth its cost."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from pinproof.base.files import digest
from pinproof.run.file_use import FileNotes
from pinproof_cell._trace._text import comparable

_DURATION = re.compile(r"\bin \d+\.\d+s\b")
_LONGEST_LOG = 1_000_000


class Glimpse(msgspec.Struct, frozen=True):
    # Checksums of what each test printed or was warned of. The empty name stands for all that is outside the tests.
    heard: dict[str, list[str]] = {}
    # How long each test took by the clock, if pytest ran it.
    seconds: dict[str, float] = {}
    # Without pytest, the modules at which any warning pointed, whether or not it was shown.
    warned: frozenset[str] = frozenset()
    cpu_seconds: float = 0
    peak_bytes: int = 0


def read(folder: Path, notes: FileNotes, log: str, scrubbed: Callable[[str], str]) -> Glimpse:
    heard: dict[str, list[str]] = {}
    seconds: dict[str, float] = {}
    # A cell may have been killed before it wrote the whole file.
    with contextlib.suppress(OSError, msgspec.DecodeError):
        for line in (folder / "artifacts/glimpse").read_bytes().splitlines():
            more = msgspec.json.decode(line, type=tuple[dict[str, list[str]], dict[str, float]])
            heard, seconds = heard | more[0], seconds | more[1]
    return Glimpse(
        heard if seconds else {"": [digest(_DURATION.sub("", comparable(scrubbed(log[-_LONGEST_LOG:]))))]},
        seconds,
        frozenset(() if seconds else notes.details("warned")),
        max(map(float, notes.details("seconds")), default=0),
        max(map(int, notes.details("kilobytes")), default=0) * 1024,
    )
