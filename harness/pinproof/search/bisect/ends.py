"""The two ends of a bisection, as they are typed, and the cells that they stand for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from pinproof.base import requirements
from pinproof.base.dependencies import FromIndex, from_paths
from pinproof.base.errors import InputError
from pinproof.base.files import digest
from pinproof.base.terminal import say
from pinproof.lock.resolver import ERA
from pinproof.pinfiles.reader import read_for_its_python, read_pins
from pinproof.plan.cells import AsOf, Cell, parse_as_of
from pinproof.search import locked_pins
from pinproof.search.algorithms.delta_debugging import Pins
from pinproof.search.cells import cell_for
from pinproof.search.probes import ProbeRunner


@dataclass(frozen=True)
class State:
    """Exactly one of `versions`, `date` and `file`."""

    option: str
    versions: Mapping[str, str] = field(default_factory=dict)
    date: AsOf = None
    file: str | None = None

    @property
    def moment(self) -> datetime | None:
        return datetime.max.replace(tzinfo=UTC) if self.date == "today" else self.date


def parse(text: str, option: str) -> State:
    if os.path.exists(text):
        return State(option, file=text)
    if text == "today" or re.fullmatch(r"\d+-\d+-\d+(T.*)?", text):
        return State(option, date=parse_as_of(text, option))
    if not re.search(r"[=<>]", text):
        if ":" in text:  # REF:PATH in git.
            return State(option, file=text)
        raise InputError(f"{option}: {text!r} is no file, no date like 2025-03-31, and not NAME==VERSION.")
    versions: dict[str, str] = {}
    for word in re.sub(r"\s*==\s*", "==", text).split():
        name, version = requirements.pin(word, option)
        if not isinstance(version, str) or versions.setdefault(name, version) != version:
            raise InputError(f"{option}: an end has one version of {name}. Write it like '{name}==1.2.0'.")
    return State(option, versions=versions)


def python_of(ends: Iterable[State], default: str) -> str:
    """The target's own Python, unless a lock was made for another."""
    files = [read_for_its_python(end.file) for end in ends if end.file]
    for python in (default, *(file.nearest_python for file in files)):
        if all(file.allows(python) for file in files):
            return python
    made = " and ".join(f"{file.source} for Python {file.python}" for file in files)
    raise InputError(f"A search runs on one Python, and the locks were made for two: {made}. Choose with --python.")


def cell_of(state: State, base: Cell, fixed: Pins, runner: ProbeRunner) -> Cell:
    """`fixed` are the --pin versions, which hold at both ends."""
    if state.date:
        if base.as_of:
            raise InputError(f"{state.option} is a date, so --as-of has nothing left to say. Drop it.")
        return replace(base, as_of=state.date, variant=re.sub(r"\W", "", str(state.date))[:14])
    if state.file:
        return _locked(state.file, base, fixed, runner)
    index = runner.session.index
    for name, version in state.versions.items():
        if name in fixed:
            raise InputError(f"{name} is in both {state.option} and --pin. Drop one of the two.")
        index.named_releases(name, state.option, base.target.package_names())
        if index.release(name, version) is None:
            raise InputError(f"{state.option}: {name} has no release {version}. {index.overview(name)}")
    return in_era(base, state.versions, runner)


def in_era(base: Cell, versions: Pins, runner: ProbeRunner) -> Cell:
    """A cell in which these releases have the companions of their own day.

    A newer pin, such as torch, would otherwise set the era, and an old torchrl get a tensordict that it never met.
    """
    cell = replace(base, pins={**base.pins, **versions})
    exact = runner.session.resolver.needs(cell).exact
    releases = {name: runner.session.index.release(name, version) for name, version in exact.items()}
    dates = {name: release.uploaded for name, release in releases.items() if release and release.uploaded}
    own = max((dates[name] for name in versions if name in dates), default=None)
    if base.as_of or own is None or own == max(dates.values()):
        return cell
    alone = replace(base, pins=versions, requirements=(), as_of=(own + ERA).replace(microsecond=0))
    return replace(cell, preferred=runner.pins(alone) or {})


def _locked(source: str, base: Cell, fixed: Pins, runner: ProbeRunner) -> Cell:
    """All that the file would install, and whatever else the target needs as of the file's era."""
    file = read_pins(source, runner.session.machine.python(base.python).markers)
    for note in file.notes:
        say(note)
    if not file.versions:
        raise InputError(f"{source} pins nothing. An end is a lock, such as the output of `pip freeze`.")
    versions = {**file.versions, **fixed}
    entries = (
        replace(e, version=versions[e.name], specifier="") if e.version or e.name in fixed else e for e in file.entries
    )
    file = replace(file, entries=tuple(entries))
    named = {entry.name for entry in file.entries} - fixed.keys()
    own = {name: version for name, version in base.pins.items() if name not in named}
    side = locked_pins.resolve(
        runner, replace(base, pins=own, requirements=(*base.requirements, *map(FromIndex, base.pins))), file
    )
    for local in from_paths(side.template.requirements):
        if local not in base.requirements:
            raise InputError(
                f"{source} installs {local.path}, and a search moves only releases. Give that with --with."
            )
    if side.refused:  # Its result will say why.
        return replace(side.refused, variant=digest([*map(str, side.refused.requirements)], file.exact)[:8])
    return cell_for(base, side.lock, install=True)
