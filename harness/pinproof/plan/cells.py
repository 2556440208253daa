"""From targets and the command line to cells. Pure: releases come from a function that is passed in."""

from __future__ import annotations

import itertools
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Literal

from packaging.version import Version

from pinproof.base import limits
from pinproof.base.dependencies import Dependency
from pinproof.base.errors import InputError, suggest
from pinproof.base.requirements import AxisValue, Range, satisfies
from pinproof.model.results import Device
from pinproof.plan.manifest import Row
from pinproof.plan.targets import Target

BUILT_IN_PROFILES = ("default", "full", "deep")

AsOf = datetime | Literal["today"] | None
# The versions of a package that a range stands for.
Expand = Callable[[Target, str, Range], Sequence[str]]


@dataclass(frozen=True)
class Cell:
    target: Target
    python: str
    # As asked for: `cuda` is simulated on a machine without a GPU.
    device: Device
    pins: Mapping[str, str]
    requirements: tuple[Dependency, ...]
    # None means the cell's era.
    as_of: AsOf = None
    # `explicit` and `range` cells are the manifest's own, and have committed locks.
    origin: Literal["explicit", "range", "custom"] = "custom"
    # Versions that packages must have if the cell needs them at all.
    held: Mapping[str, str] = field(default_factory=dict)
    # Versions that packages keep as far as they can.
    preferred: Mapping[str, str] = field(default_factory=dict)
    # Tells apart cells that have the same pins.
    variant: str = ""
    # The options that, after `pinproof run TARGET`, plan this cell again.
    options: tuple[str, ...] = ()

    @cached_property
    def label(self) -> str:
        """The id less the target. Package names hold no underscore, so it reads one way only."""
        pins = (f"{name}_{version}" for name, version in sorted(self.pins.items()))
        parts = (f"py{self.python}", *pins, self.variant, "" if self.device == "cpu" else self.device)
        return "-".join(filter(None, parts))

    @cached_property
    def id(self) -> str:
        return re.sub(r"[^\w.+-]", "_", self.target.name) + "-" + self.label


@dataclass(frozen=True)
class Overrides:
    """What the command line changes in a target's own matrix."""

    pins: Mapping[str, tuple[AxisValue, ...]] = field(default_factory=dict)
    requirements: tuple[Dependency, ...] = ()
    pythons: tuple[str, ...] = ()
    devices: tuple[Device, ...] = ()
    as_of: AsOf = None
    # None takes the rows of every profile.
    profile: str | None = "default"
    # The --with values as they were typed.
    typed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    """What one `pinproof run` takes on."""

    cells: Sequence[Cell]
    # Each of `cells` reads the files of those of these that belong to its target.
    writers: Sequence[Cell] = ()
    # Readers with their writers, chosen one by one.
    readings: Sequence[tuple[Cell, Cell]] = ()
    # The ids of the whole run, those of other shards included.
    planned: Sequence[str] = ()
    is_shard: bool = False


class UnknownCell(InputError):
    """`--cell` names nothing in the plan."""


def plan(targets: Sequence[Target], overrides: Overrides, expand: Expand) -> list[Cell]:
    """Each target's cells, in the order of its rows, each cell once."""
    profiles = {name for target in targets for row in target.manifest.matrix for name in row.profiles}
    if overrides.profile not in {None, *BUILT_IN_PROFILES, *profiles}:
        known = {*BUILT_IN_PROFILES, *profiles}
        raise InputError(f"--profile: there is no {overrides.profile!r}. {suggest(overrides.profile or '', known)}")
    cells: dict[str, Cell] = {}
    for target in targets:
        for row in target.manifest.matrix:
            if not row.profiles or overrides.profile in (None, *row.profiles):
                for cell in _row_cells(target, row, overrides, expand, len(cells)):
                    _add(cells, cell)
    return list(cells.values())


def _add(cells: dict[str, Cell], cell: Cell) -> None:
    """Rows may overlap. Where they differ only in their dependencies, the later cells are numbered."""
    for number in itertools.count(2):
        if cells.setdefault(cell.id, cell).requirements == cell.requirements:
            if cell.origin == "explicit":  # Its conflict is a finding, whichever row comes first.
                cells[cell.id] = cell
            return
        cell = replace(cell, variant=str(number))


def _row_cells(target: Target, row: Row, overrides: Overrides, expand: Expand, planned: int) -> Iterator[Cell]:
    written = {**row.pins, **overrides.pins}
    axes = {name: _versions(target, name, values, expand) for name, values in sorted(written.items())}
    pythons = overrides.pythons or row.pythons or (_default_python(target),)
    devices = overrides.devices or row.devices
    total = planned + len(pythons) * len(devices) * math.prod(map(len, axes.values()))
    limits.CELLS.enforce(total, f"A run of {total} cells")

    origin: Literal["explicit", "range", "custom"] = "explicit"
    if overrides.pins or overrides.requirements:
        origin = "custom"
    elif any(isinstance(value, Range) for values in written.values() for value in values):
        origin = "range"
    needs = tuple(dict.fromkeys(target.manifest.dependencies + row.dependencies + overrides.requirements))
    for python, versions, device in itertools.product(pythons, itertools.product(*axes.values()), devices):
        if not _allows(target, python):
            wanted = target.manifest.requires_python
            raise InputError(f"{target.spelling} has requires-python {wanted!r}, which leaves out Python {python}.")
        pins = dict(zip(axes, versions, strict=True))
        options = [word for name in overrides.pins for word in ("--pin", f"{name}=={pins[name]}")]
        options += [word for text in overrides.typed for word in ("--with", text)]
        options += ["--python", python] if overrides.pythons or not row.pythons else []
        options += ["--device", device] if overrides.devices else []
        yield Cell(target, python, device, pins, needs, overrides.as_of, origin, options=tuple(options))


def _versions(target: Target, name: str, values: Iterable[AxisValue], expand: Expand) -> list[str]:
    found: dict[Version, str] = {}
    for value in values:
        for version in expand(target, name, value) if isinstance(value, Range) else [value]:
            found.setdefault(Version(version), version)
    return [found[version] for version in sorted(found)]


def _allows(target: Target, python: str) -> bool:
    """Whether any patch release of a minor version meets requires-python."""
    wanted = target.manifest.requires_python
    return not wanted or any(satisfies(f"{python}.{patch}", wanted) for patch in range(40))


def _default_python(target: Target) -> str:
    """The host's own, or the nearest that the target allows."""
    host = sys.version_info.minor
    nearest = [f"3.{minor}" for minor in sorted(range(9, host + 8), key=lambda minor: abs(minor - host))]
    return next((python for python in nearest if _allows(target, python)), nearest[0])


def select(cells: Sequence[Cell], ids: Sequence[str]) -> Selection:
    """Without ids, everything. An id names a cell, or one cell reading another's files."""
    by_id = {cell.id: cell for cell in cells}
    if not ids:
        return Selection(cells, writers=cells, planned=list(by_id))
    wanted = list(dict.fromkeys(ids))
    readings = [_reading(name, by_id) for name in wanted if name not in by_id]
    return Selection([by_id[name] for name in wanted if name in by_id], readings=readings, planned=wanted)


def _reading(name: str, by_id: Mapping[str, Cell]) -> tuple[Cell, Cell]:
    first, _, label = name.rpartition("+py")
    if reader := by_id.get(first):
        name = f"{reader.id.removesuffix(reader.label)}py{label}"
        if writer := by_id.get(name):
            return reader, writer
    raise UnknownCell(f"--cell: there is no cell {name!r}. {suggest(name, by_id)} --dry-run lists them.")


def parse_as_of(text: str, where: str) -> AsOf:
    """A date means the end of that day in UTC, whatever the machine's time zone."""
    if text == "today":
        return "today"
    try:
        if "T" not in text:
            return datetime.combine(date.fromisoformat(text), time(23, 59, 59), UTC)
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{where}: {text!r} is not a date. Write it like 2025-03-31, or `today`.") from None
    return moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC)
