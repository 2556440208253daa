"""A whole bisection: both ends, the line of releases, the control, the narrowing and the confirmation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from packaging.version import Version

from pinproof.base.errors import InputError
from pinproof.model.results import Result, account, passes
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.boundary import Verdict, boundary
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference, mix
from pinproof.search.algorithms.isolate import Isolation, releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.coupled import cause_among
from pinproof.search.bisect.ends import End
from pinproof.search.bisect.symptom import ANY_FAILURE, Symptom
from pinproof.search.bisect.ways_out import WayOut, first_good, good_sides, upgrades
from pinproof.search.cells import cell_for
from pinproof.search.isolator import Isolator
from pinproof.search.prober import Prober, ProbeRecord
from pinproof.search.releases import why_yanked
from pinproof.system.index import Index

Direction = Literal["broke", "fixed"]


@dataclass
class Bisection:
    index: Index
    # The lock of the good end, or nothing if it has none.
    good_end: Pins
    direction: Direction
    # The one package in which the ends differ, if they were given as versions.
    suspect: str | None
    # The runs that led to the answer, without those that tried a way out.
    probes: Sequence[ProbeRecord]
    symptom: Symptom = ANY_FAILURE
    found: Isolation | None = None
    # Why there is no culprit.
    doubt: str | None = None
    # The `good` and the `bad` side of the boundary, once both are confirmed.
    sides: Mapping[str, tuple[Cell, Result]] = field(default_factory=dict)
    # Where metadata ties the culprits together, the one release that was seen to decide the outcome.
    cause: VersionChange | None = None
    ways_out: list[WayOut] = field(default_factory=list)

    @property
    def culprits(self) -> list[VersionChange]:
        return self.found.culprits if self.found and not self.doubt else []

    def release_line(self, name: str, probed: Collection[str]) -> dict[str, str | None]:
        """All releases from the lowest to the highest probed one, each with the reason if it was yanked."""
        line = sorted(probed, key=Version)
        between = releases_between(self.index.releases, name, line[0], line[-1]) if len(line) > 1 else []
        return {version: why_yanked(self.index, name, version) for version in sorted({*line, *between}, key=Version)}


def bisect(prober: Prober, base: Cell, fixed: Collection[str], good: End, bad: End, pattern: str | None) -> Bisection:
    """`fixed` names the packages that --pin holds at both ends, and `pattern` is --match."""
    good_cell, bad_cell = (ends.cell_of(end, base, fixed, prober) for end in (good, bad))
    named = difference(good.versions, bad.versions) if good.versions and bad.versions else None
    if named == [] or replace(good, option="") == replace(bad, option=""):
        raise InputError("--good and --bad are the same, so there is nothing between them.")
    suspect = named[0].package if named and len(named) == 1 and named[0].good and named[0].bad else None
    good_end, bad_end = prober.pins(good_cell) or {}, prober.pins(bad_cell) or {}
    direction = _direction(good, bad, named or difference(good_end, bad_end))
    outcome = Bisection(prober.engine.index, good_end, direction, suspect, prober.log)
    symptom = _symptom(prober.run(good_cell), prober.run(bad_cell), pattern)
    if isinstance(symptom, str):
        return replace(outcome, doubt=symptom)

    def judge(cell: Cell, confirming: bool = False) -> Verdict:
        return symptom.verdict(prober.run(cell, confirming))

    shared = {name: version for name, version in good.versions.items() if name in bad.versions}
    base = replace(base, pins={**base.pins, **shared})
    if suspect:
        versions = releases_between(prober.engine.index.releases, suspect, shared[suspect], bad.versions[suspect])

        def candidate(version: str) -> Cell:
            return ends.in_era(base, {**shared, suspect: version}, prober)

        edge = boundary(versions, lambda v: judge(candidate(v)), lambda v: prober.is_cheap(candidate(v)))
        good_cell, bad_cell = map(candidate, edge)

    good_pins, bad_pins = prober.pins(good_cell) or {}, prober.pins(bad_cell) or {}
    # A lock installs all that it lists. Under a date or a version, a package is there only while something needs it.
    install = bool(good.file or bad.file) or good.versions.keys() != bad.versions.keys()
    isolator = Isolator(prober, partial(cell_for, base, install=install, fallback={**good_pins, **bad_pins}), judge)
    # The control moves the suspect alone. It is a confirming run, so a guilty suspect needs no further one.
    if suspect and isolator.verdict(control := mix(good_pins, bad_pins, {suspect}), confirming=True) == "bad":
        bad_pins = control
    found = isolator.isolate(good_pins, bad_pins)
    outcome.symptom, outcome.found = symptom, found
    if not (suspect or (good.date and bad.date)):
        outcome.direction = _direction(good, bad, found.culprits, direction)

    cells = {"good": isolator.cell(found.good), "bad": isolator.cell(found.bad)}
    sides = {side: (cell, prober.run(cell, confirming=True)) for side, cell in cells.items()}
    span = ", ".join(map(str, found.culprits))
    if not isolator.confirms(found):
        seen = "; ".join(f"{side} side: {account(result)}" for side, (_, result) in sides.items())
        hint = "The target may be flaky: --repeat N runs each probe N times."
        return replace(outcome, doubt=f"The boundary at {span} did not hold in fresh processes ({seen}). {hint}")
    if found.adjacent:
        outcome.cause = cause_among(isolator, symptom, found)
    else:
        outcome.doubt = f"Untestable releases hide the boundary. It lies within {span}."
    outcome.sides, outcome.probes = sides, list(prober.log)

    way = partial(first_good, isolator=isolator, found=found, suspect=suspect)
    is_fix = outcome.direction == "fixed"
    outcome.ways_out += way("upgrade" if is_fix else "rollback", good_sides(isolator, found, bad_end, suspect))
    if not is_fix:
        outcome.ways_out += way("upgrade", upgrades(isolator, found, bad_end, symptom.pattern, install))
    return outcome


def _symptom(good: Result, bad: Result, pattern: str | None) -> Symptom | str:
    """The failure to follow, or a sentence that says why the two ends show none."""
    if not passes(good):
        hint = " The bad end passes: swap them to find a fix." if passes(bad) and good.signature else ""
        return f"The good end does not pass ({account(good)}).{hint}"
    if (symptom := Symptom.of(bad, pattern=pattern)) is None:
        lack = "has no failure to follow" if pattern is None else "has no failure that matches --match"
        return "The bad end passes." if passes(bad) else f"The bad end {lack} ({account(bad)})."
    obstacle = symptom.obstacle(good)
    return f"The good end does not pass ({obstacle})." if obstacle else symptom


def _direction(good: End, bad: End, changes: list[VersionChange], otherwise: Direction = "broke") -> Direction:
    """The search is for a fix if the good end is the newer one."""
    if good.moment and bad.moment:
        return "fixed" if good.moment > bad.moment else "broke"
    newer = sum(1 if Version(c.good) > Version(c.bad) else -1 for c in changes if c.good and c.bad)
    return "fixed" if newer > 0 else "broke" if newer < 0 else otherwise
