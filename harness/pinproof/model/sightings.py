"""What `doctor` needs of a result: the versions, and how each check ended.

Thousands of these fit in a small file, so the grids that ship with pinproof are kept in this form.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from pinproof.base.errors import InputError
from pinproof.base.files import read_text
from pinproof.model.results import FAILURES, RAN, Device, Outcome, Result

Versions = Mapping[str, str]
# For each release, written `name==version`, the specifier that it declares for each of its dependencies.
Requires = Mapping[str, Mapping[str, str]]


class SeenCheck(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    outcome: Outcome
    signature: str = ""
    corner: bool = False
    # The link of the known issue that explained the failure.
    url: str = ""


@dataclass(frozen=True)
class Sighting:
    python: str
    device: Device
    packages: Versions
    checks: Sequence[SeenCheck]
    # In a reading, the packages of the cell that wrote the files.
    writer: Versions | None = None

    @cached_property
    def failures(self) -> list[SeenCheck]:
        """A slow machine can cause a timeout, so that is not held against the versions."""
        return [check for check in self.checks if check.outcome in FAILURES and check.outcome != "timeout"]

    @cached_property
    def works(self) -> bool:
        """Whether the main workflow passed."""
        main = {check.outcome for check in self.checks if not check.corner or check.outcome == "error"}
        return "pass" in main and main <= {"pass", "unsupported"}


@dataclass(frozen=True)
class SightingSeries:
    """The sightings of one target."""

    target: str
    title: str
    # The packages that its cells pin.
    varied: Collection[str]
    sightings: Sequence[Sighting]


class _PackedSeries(msgspec.Struct):
    target: str
    title: str
    varied: list[str]
    # The distinct ways in which a cell's checks ended.
    endings: list[list[SeenCheck]]
    # The position in `endings` for each cell, which is written as its Python, its device and its versions.
    cells: dict[str, int]


class _Packed(msgspec.Struct):
    created: str
    platforms: list[str]
    series: list[_PackedSeries]
    requires: dict[str, dict[str, str]]


_READING = " reading files of "


def series_of(results: Sequence[Result]) -> list[SightingSeries]:
    """Cells in which nothing ran are left out."""
    by_id = {result.id: result for result in results}
    ran: dict[str, list[Result]] = {}
    for result in results:
        if result.outcome in RAN:
            ran.setdefault(result.target, []).append(result)
    return [
        SightingSeries(target, own[0].title, {name for r in own for name in r.pins}, [_sighting(r, by_id) for r in own])
        for target, own in ran.items()
    ]


def _sighting(result: Result, by_id: Mapping[str, Result]) -> Sighting:
    checks = [
        SeenCheck(c.name, c.outcome, c.signature or "", c.corner, c.issue.url if c.issue else "")
        for c in result.checks
        if not (c.xfail and c.expected)
    ]
    writer = by_id.get(result.writer_id or "")
    written = {**writer.packages, "python": writer.python} if writer else result.writer
    return Sighting(result.python, result.device, result.packages, checks, written)


def pack(results: Sequence[Result], packages: Collection[str], requires: Requires, created: str) -> bytes:
    """The text of a file for `unpack`. Of each cell's lock it keeps the pins and these `packages`."""
    packed = []
    for series in series_of(results):
        kept = {*packages, *series.varied, "python"}
        endings: dict[tuple[SeenCheck, ...], int] = {}
        cells = {}
        for seen in series.sightings:
            name = f"{seen.python} {seen.device} {_spelled(seen.packages, kept)}"
            name += _READING + _spelled(seen.writer, kept) if seen.writer is not None else ""
            cells[name] = endings.setdefault(tuple(seen.checks), len(endings))
        packed.append(_PackedSeries(series.target, series.title, sorted(series.varied), [*map(list, endings)], cells))
    platforms = sorted({result.platform for result in results})
    declared = {release: dict(sorted(requires[release].items())) for release in sorted(requires)}
    return msgspec.json.format(msgspec.json.encode(_Packed(created, platforms, packed, declared)), indent=1) + b"\n"


def unpack(path: Path) -> tuple[list[SightingSeries], Requires]:
    try:
        packed = msgspec.json.decode(read_text(path), type=_Packed)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    series = [SightingSeries(each.target, each.title, each.varied, list(_unpacked(each))) for each in packed.series]
    return series, packed.requires


def _unpacked(series: _PackedSeries) -> Iterable[Sighting]:
    for name, ending in series.cells.items():
        reader, is_reading, writer = name.partition(_READING)
        python, device, *pins = reader.split()
        written = _parsed(writer.split()) if is_reading else None
        yield Sighting(python, msgspec.convert(device, Device), _parsed(pins), series.endings[ending], written)


def _spelled(versions: Versions, names: Collection[str]) -> str:
    return " ".join(f"{name}=={version}" for name, version in sorted(versions.items()) if name in names)


def _parsed(pins: Iterable[str]) -> Versions:
    return {name: version for name, _, version in (pin.partition("==") for pin in pins)}
