"""Reads what a watched cell has written down."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from pinproof_cell._trace._own_code import Place
from pinproof_cell._trace._rewrite import Site
from pinproof_cell._trace._text import comparable

# A file, and the number of a site in it.
SiteKey = tuple[str, int]


class Sample(NamedTuple):
    # How many values its check had produced by then.
    step: int
    # The fingerprint as JSON. Most are equal byte for byte, and are never decoded.
    parts: bytes


class Cost(NamedTuple):
    # Seconds of CPU, and bytes at the peak.
    time: float
    memory: float


class Warned(NamedTuple):
    check: str
    category: str
    message: str
    place: Place | None


@dataclass
class Journal:
    sites: dict[SiteKey, Site] = field(default_factory=dict)
    # For each check, the samples by site and visit, in the order in which they were taken.
    samples: dict[str, dict[tuple[SiteKey, int], Sample]] = field(default_factory=lambda: defaultdict(dict))
    output: dict[str, str] = field(default_factory=dict)
    warnings: list[Warned] = field(default_factory=list)
    # Where `record()` was called, by check and name.
    recorded_at: dict[tuple[str, str], Place] = field(default_factory=dict)
    # The recorder reached its limit, and saw nothing after that.
    is_full: bool = False
    # The run kept every value in a window before a known difference.
    is_close_look: bool = False
    work: Cost | None = None
    imports: Cost | None = None
    # The seconds of CPU that each test of a suite took.
    by_test: dict[str, float] = field(default_factory=dict)
    # What each line cost in each check.
    by_line: dict[tuple[str, Place], Cost] = field(default_factory=dict)


class _Value(msgspec.Struct, array_like=True, tag="value"):
    handle: int
    visit: int
    step: int
    parts: msgspec.Raw


def read(content: bytes, log: str | None, mask: Callable[[str], str] = str) -> Journal:
    """`log` is the output of a script or a notebook. That of a suite is in the journal, test by test.

    `mask` hides secrets in the names of checks, as results do, and in output, whose lines are later taken apart.
    """
    journal, check = Journal(), ""
    keys: dict[int, SiteKey] = {}
    decode_value = msgspec.json.Decoder(_Value).decode
    # A run that was killed may have left half a line at the end.
    for line in content.split(b"\n")[:-1]:
        if line.startswith(b'["value"'):
            value = decode_value(line)
            journal.samples[check][keys[value.handle], value.visit] = Sample(value.step, bytes(value.parts))
            continue
        match msgspec.json.decode(line):
            case ["site", handle, fields]:
                site = Site(*fields)
                keys[handle] = site.file, site.number
                journal.sites[keys[handle]] = site
            case ["check", name]:
                check = mask(name)
            case ["places", places] if log is not None:
                journal.output[check] = comparable(log, places)
            case ["output", text]:
                journal.output[check] = mask(text)
            case ["warning", category, message, place]:
                journal.warnings.append(Warned(check, category, message, place and _place(place)))
            case ["recorded", name, list(place)]:
                journal.recorded_at[check, mask(name)] = _place(place)
            case ["usage", work, imports, tests, lines]:
                journal.work, journal.imports = Cost(*work), Cost(*imports)
                journal.by_test = {mask(name): seconds for name, seconds in tests.items()}
                journal.by_line = {(mask(name), _place(place)): Cost(*cost) for (name, place), cost in lines}
            case ["full"]:
                journal.is_full = True
    return journal


def _place(fields: list[Any]) -> Place:
    file, cell, line = fields
    return file, cell, line
