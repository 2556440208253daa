"""A whole bisection: both ends, the line of releases, the control, the narrowing and the confirmation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from packaging.version import Version

from pinproof.base.errors import InputError
from pinproof.model.results import account, passes
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.boundary import boundary
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference, mix
from pinproof.search.algorithms.isolate import Isolation, releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.ends import State
from pinproof.search.probes import Prober, ProbeRunner
from pinproof.search.symptom import Symptom

Direction = Literal["broke", "fixed"]


@dataclass(frozen=True)
class Bisection:
    # The locks of the two ends, empty where an end has none.
    good_end: Pins
    bad_end: Pins
    direction: Direction
    # The one package in which two ends, given as versions, differ.
    suspect: str | None = None
    prober: Prober | None = None
    found: Isolation | None = None
    # Why there is no culprit.
    doubt: str | None = None

    @property
    def culprits(self) -> list[VersionChange]:
        return self.found.culprits if self.found and not self.doubt else []


def bisect(runner: ProbeRunner, base: Cell, fixed: Pins, good: State, bad: State, pattern: str | None) -> Bisection:
    good_cell, bad_cell = (ends.cell_of(state, base, fixed, runner) for state in (good, bad))
    named = difference(good.versions, bad.versions) if good.versions and bad.versions else None
    if named == [] or replace(good, option="") == replace(bad, option=""):
        raise InputError("--good and --bad are the same, so there is nothing between them.")
    suspect = named[0].package if named and len(named) == 1 and named[0].good and named[0].bad else None
    good_end, bad_end = runner.pins(good_cell) or {}, runner.pins(bad_cell) or {}
    direction = _direction(good, bad, named or difference(good_end, bad_end))
    outcome = Bisection(good_end, bad_end, direction, suspect)

    at_good, at_bad = runner.run(good_cell), runner.run(bad_cell)
    symptom = Symptom.of(at_bad, pattern=pattern)
    if not passes(at_good):
        hint = " The bad end passes: swap them to find a fix." if passes(at_bad) and at_good.signature else ""
        return replace(outcome, doubt=f"The good end does not pass ({account(at_good)}).{hint}")
    if symptom is None:
        lack = "has no failure to follow" if pattern is None else "has no failure that matches --match"
        return replace(
            outcome, doubt="The bad end passes." if passes(at_bad) else f"The bad end {lack} ({account(at_bad)})."
        )
    if obstacle := symptom.obstacle(at_good):
        return replace(outcome, doubt=f"The good end does not pass ({obstacle}).")

    shared = {name: version for name, version in good.versions.items() if name in bad.versions}
    base = replace(base, pins={**base.pins, **shared})
    if suspect:
        versions = releases_between(runner.session.index.releases, suspect, shared[suspect], bad.versions[suspect])

        def candidate(version: str) -> Cell:
            return ends.in_era(base, {**shared, suspect: version}, runner)

        sides = boundary(
            versions, lambda v: symptom.verdict(runner.run(candidate(v))), lambda v: runner.is_cheap(candidate(v))
        )
        good_cell, bad_cell = map(candidate, sides)

    good_pins, bad_pins = runner.pins(good_cell) or {}, runner.pins(bad_cell) or {}
    # Under a date or a version, a package is there only while something needs it.
    install = bool(good.file or bad.file) or good.versions.keys() != bad.versions.keys()
    prober = Prober(runner, base, symptom, install, fallback={**good_pins, **bad_pins})
    if suspect:
        # Isolated from the start, so that it is the confirmation too when the suspect is guilty.
        control = mix(good_pins, bad_pins, {suspect})
        bad_pins = control if prober.verdict(control, confirming=True) == "bad" else bad_pins
    found = prober.isolate(good_pins, bad_pins)
    if not (suspect or (good.date and bad.date)):
        outcome = replace(outcome, direction=_direction(good, bad, found.culprits, direction))
    return replace(outcome, prober=prober, found=found, doubt=_doubt(prober, found))


def _doubt(prober: Prober, found: Isolation) -> str | None:
    span = ", ".join(map(str, found.culprits))
    if not prober.confirms(found):
        sides = (account(prober.result(pins)) for pins in (found.good, found.bad))
        return (
            "The boundary at {} did not hold in fresh processes (good side: {}; bad side: {}). ".format(span, *sides)
            + "The target may be flaky: --repeat N runs each probe N times."
        )
    return None if found.adjacent else f"Untestable releases hide the boundary. It lies within {span}."


def _direction(good: State, bad: State, changes: list[VersionChange], otherwise: Direction = "broke") -> Direction:
    """A fix if the good end is the newer one."""
    if good.moment and bad.moment:
        return "fixed" if good.moment > bad.moment else "broke"
    newer = sum(1 if Version(c.good) > Version(c.bad) else -1 for c in changes if c.good and c.bad)
    return "fixed" if newer > 0 else "broke" if newer < 0 else otherwise
