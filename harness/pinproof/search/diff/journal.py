"""Reads what a watched cell has written down."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from pinproof.base.secrets import Secrets
from pinproof_cell._trace._fingerprint import Part
from pinproof_cell._trace._own_code import Place
from pinproof_cell._trace._rewrite import Site
from pinproof_cell._trace._text import comparable

# A file, and the number of a site in it.
SiteKey = tuple[str, int]
# A value is named by its variable or key, by the text that it was looked up with, or by the function that made it.
_NAME = re.compile(r"""([\w-]+)(?:['"](?:,[^()]*)?[\])]|\([^'"]*\))?$""")
_QUOTES = re.compile(r"""^b?['"]|(['"]|\.\.\.)$""")
decode_parts = msgspec.json.Decoder(dict[str, Part]).decode


class TracedValue(NamedTuple):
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
class WatchedRun:
    sites: dict[SiteKey, Site] = field(default_factory=dict)
    # For each check, the samples by site and visit, in the order in which they were taken.
    samples: dict[str, dict[tuple[SiteKey, int], TracedValue]] = field(default_factory=lambda: defaultdict(dict))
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

    def named_texts(self) -> Iterator[tuple[str, str]]:
        """Each text that was traced, with its name. That is in lower case, as it is no variable of the shell."""
        seen = {(key, sample.parts) for samples in self.samples.values() for (key, _), sample in samples.items()}
        for key, parts in ((key, decode_parts(parts)) for key, parts in seen if b"'" in parts):
            for path, part in parts.items():
                name = _NAME.search(self.sites[key].source + path)
                pairs = [(name[1] if name else "", part.shown)] if "'" in part.shown else []
                if values := parts.get(f"{path}.values()"):  # A large dictionary shows its keys apart from its values.
                    pairs += zip(*(each.shown.strip("[]").split(", ") for each in (part, values)), strict=False)
                yield from ((n.strip("'").lower(), _QUOTES.sub("", text).replace("\\n", "\n")) for n, text in pairs)


class _Value(msgspec.Struct, array_like=True, tag="value"):
    handle: int
    visit: int
    step: int
    parts: msgspec.Raw


def read(content: bytes, log: str | None, secrets: Secrets | None = None) -> WatchedRun:
    """`log` is the output of a script or a notebook. That of a suite is in the journal, test by test.

    `secrets` are masked in the names of checks, as results do, and in output, whose lines are later taken apart.
    """
    journal, check, secrets = WatchedRun(), "", secrets or Secrets({})
    mask = secrets.check_name
    keys: dict[int, SiteKey] = {}
    decode_value = msgspec.json.Decoder(_Value).decode
    # The processes of a command may visit the same site. Their visits are numbered on, one process after another.
    earlier: dict[tuple[str, SiteKey], int] = {}
    process, costs = 0, {}
    for line in content.split(b"\n")[:-1]:
        if line.startswith(b'["value"'):
            value = decode_value(line)
            visit = value.visit + earlier.get((check, keys[value.handle]), 0)
            journal.samples[check][keys[value.handle], visit] = TracedValue(value.step, bytes(value.parts))
            continue
        match msgspec.json.decode(line):
            case ["site", handle, fields]:
                site = Site(*fields)
                keys[handle] = site.file, site.number
                journal.sites[keys[handle]] = site
            case ["check", name]:
                check = mask(name)
            case ["places", places]:  # Each process writes this once, as it begins.
                process += 1
                earlier = {(name, key): visit for name, taken in journal.samples.items() for key, visit in taken}
                if log is not None and check not in journal.output:
                    journal.output[check] = comparable(log, places)
            case ["output", text]:
                journal.output[check] = secrets.mask(text)
            case ["warning", category, message, place]:
                journal.warnings.append(Warned(check, category, message, place and _place(place)))
            case ["recorded", name, list(place)]:
                journal.recorded_at[check, mask(name)] = _place(place)
            case ["usage", work, imports, tests, lines]:
                costs[process] = Cost(*work), Cost(*imports)
                journal.by_test |= {mask(name): seconds for name, seconds in tests.items()}
                journal.by_line |= {(mask(name), _place(place)): Cost(*cost) for (name, place), cost in lines}
            case ["full"]:
                journal.is_full = True
    if costs:
        journal.work, journal.imports = map(_together, zip(*costs.values(), strict=True))
    return journal


def _together(costs: Sequence[Cost]) -> Cost:
    return Cost(sum(each.time for each in costs), max(each.memory for each in costs))


def _place(fields: list[Any]) -> Place:
    file, cell, line = fields
    return file, cell, line
