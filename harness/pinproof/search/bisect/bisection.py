"""A whole bisection: both ends, the line of releases, the control, the narrowing and the confirmation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from packaging.version import Version

from pinproof.base import limits
from pinproof.base.direct_url import is_url
from pinproof.base.errors import InputError
from pinproof.model.results import Check, Result
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.certainty import Conclusion, OutOfRuns
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, difference, mix
from pinproof.search.algorithms.isolate import Isolation, releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.choice import choose
from pinproof.search.bisect.coupled import cause_among
from pinproof.search.bisect.ends import End
from pinproof.search.bisect.forbidden import admit_forbidden, only_allowed
from pinproof.search.bisect.ways_out import WayOut, WaysOut
from pinproof.search.cells import cell_for
from pinproof.search.evidence import jury_for
from pinproof.search.isolator import Isolator, announce_line, shared_extras
from pinproof.search.prober import Prober, ProbeRecord
from pinproof.search.releases import PYTHON, history, why_yanked
from pinproof.search.symptom import AnyFailure, Failing, Symptom
from pinproof.system.index import Index

Direction = Literal["broke", "fixed"]

# If a failure turns out to be too flaky to blame on a release, the next is followed, up to this many in all.
_MOST_FOLLOWED = 4


@dataclass
class Bisection:
    index: Index
    # The lock of the good end, or nothing if it has none.
    good_end: Pins
    direction: Direction
    # The one package in which the ends differ, if they were given as versions.
    suspect: str | None
    # The runs that led to the answer, and the later ones that tried a way out.
    probes: Sequence[ProbeRecord]
    trials: Sequence[ProbeRecord] = ()
    symptom: Symptom = field(default_factory=AnyFailure)
    found: Isolation | None = None
    conclusion: Conclusion | None = None
    # Why there is no culprit.
    doubt: str | None = None
    # The `good` and the `bad` side of the boundary, once both are confirmed, and the bad side's failure.
    sides: Mapping[str, tuple[Cell, Result]] = field(default_factory=dict)
    failure: Check | None = None
    # Where metadata ties the culprits together, the one release that was seen to decide the outcome.
    cause: VersionChange | None = None
    ways_out: list[WayOut] = field(default_factory=list)
    # The failures that the good end has too, and the other new ones, which were not followed.
    set_aside: list[Check] = field(default_factory=list)
    not_followed: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def culprits(self) -> list[VersionChange]:
        return self.found.culprits if self.found and not self.doubt else []

    def release_line(self, name: str, probed: Collection[str]) -> dict[str, str | None]:
        """All releases from the lowest to the highest probed one, each with the reason if it was yanked."""
        if any(map(is_url, probed)):
            return {}
        line = sorted(probed, key=Version)
        between = releases_between(partial(history, self.index), name, line[0], line[-1]) if len(line) > 1 else []
        return {version: why_yanked(self.index, name, version) for version in sorted({*line, *between}, key=Version)}


def bisect(prober: Prober, base: Cell, fixed: Collection[str], good: End, bad: End, pattern: str | None) -> Bisection:
    """`fixed` names the packages that --pin holds at both ends, and `pattern` is --match."""
    search = _Search(prober, base, fixed, good, bad)
    outcome = search.outcome
    prober.engine.announce("running both ends")
    finished = prober.run_all(search.end_cells)
    choice = choose(prober, finished[0].job, finished[1].job, [each.result for each in finished], pattern)
    outcome.set_aside, outcome.doubt = choice.set_aside, choice.doubt
    if choice.doubt:
        results = (each.result for each in finished)
        outcome.doubt = " ".join([choice.doubt, *dict.fromkeys(filter(None, map(ends.advice, (good, bad), results)))])
    waiting = list(choice.symptoms)
    unsure: list[Check] = []
    for symptom in choice.symptoms[:_MOST_FOLLOWED]:
        waiting.remove(symptom)
        outcome.not_followed = [*unsure, *(each.failure.check for each in waiting)]
        if (kind := search.follow(symptom).kind) == "sure":
            break
        (outcome.set_aside if kind == "everywhere" else unsure).append(symptom.failure.check)
    return outcome


class _Search:
    def __init__(self, prober: Prober, base: Cell, fixed: Collection[str], good: End, bad: End) -> None:
        self._prober, self._good, self._bad = prober, good, bad
        self.end_cells = [ends.cell_of(end, base, fixed, prober) for end in (good, bad)]
        self._pythons_differ = len({cell.python for cell in self.end_cells}) > 1
        self._base = replace(base, python=self.end_cells[0].python)
        for cell in self.end_cells:
            self._base = self._base.with_overrides(cell.needs.overrides)
        named = None
        if good.versions and bad.versions:
            named = difference(*map(self._with_python, (good.versions, bad.versions), self.end_cells))
        if named == [] or replace(good, option="") == replace(bad, option=""):
            raise InputError("--good and --bad are the same, so there is nothing between them.")
        suspect = named[0].package if named and len(named) == 1 and named[0].good and named[0].bad else None
        notes = admit_forbidden(prober, self.end_cells)
        self._good, self._bad = map(partial(ends.with_ages, prober=prober), (good, bad), self.end_cells)
        self._base = prober.between(self._base, *self.end_cells)
        good_end, self._bad_end = map(self._pins, self.end_cells)
        direction = direction_of(self._good, self._bad, named or difference(good_end, self._bad_end))
        self.outcome = Bisection(prober.index(self._base), good_end, direction, suspect, prober.log, notes=notes)
        self._named = named or []
        # A lock installs all that it lists. Under a date or a version, a package is there only if something needs it.
        self._install = bool(good.file or bad.file or (good.versions.keys() ^ bad.versions.keys()) - {PYTHON})

    def follow(self, symptom: Failing) -> Conclusion:
        prober, outcome = self._prober, self.outcome
        self._jury, self._evidence = jury_for(prober, symptom, *self.end_cells)
        outcome.symptom, outcome.found = symptom, None
        outcome.conclusion = conclusion = self._jury.conclude(self._narrow)
        found, outcome.probes = outcome.found, list(prober.log)
        if conclusion.kind != "sure" or found is None:
            outcome.doubt = _why_unsure(conclusion, found)
            return conclusion
        if not (outcome.suspect or (self._good.date and self._bad.date)):
            outcome.direction = direction_of(self._good, self._bad, found.culprits, outcome.direction)
        span = ", ".join(map(str, found.culprits))
        outcome.doubt = None if found.adjacent else f"Untestable releases hide the boundary. It lies within {span}."
        cells = {"good": self._isolator.cell(found.good), "bad": self._isolator.cell(found.bad)}
        runs = {side: [run.result for run in prober.records(prober.locked(cell))] for side, cell in cells.items()}
        outcome.sides = {side: (cell, runs[side][0]) for side, cell in cells.items()}
        outcome.failure = next(check for result in runs["bad"] for check in symptom.shown(result))
        try:
            outcome.cause = cause_among(self._isolator, self._jury, self._evidence, found) if found.adjacent else None
            outcome.probes = list(prober.log)
            prober.engine.announce("looking for a way out", 2)
            self._add_ways_out(symptom, found)
        except OutOfRuns:
            outcome.notes.append("The budget of runs was used up before every way out was tried.")
        outcome.trials = prober.log[len(outcome.probes) :]
        return conclusion

    def _add_ways_out(self, symptom: Failing, found: Isolation) -> None:
        outcome, prober = self.outcome, self._prober
        ways = WaysOut(self._isolator, found, outcome.suspect, self._jury, symptom, outcome.set_aside)
        with only_allowed(prober, self.end_cells[0], self._isolator.cell(self._bad_end)):
            if outcome.direction == "broke":
                outcome.ways_out += ways.upgrade(self._bad_end, self._install, symptom.failure.check.signature or "")
            # A third whole run would make the search cost as much again as its two ends.
            whole = not outcome.ways_out or bool(outcome.not_followed) or not self._evidence.takes_shortcuts
            kind: Literal["rollback", "upgrade"] = "rollback" if outcome.direction == "broke" else "upgrade"
            outcome.ways_out[:0] = ways.good_side(kind, outcome.good_end, self._bad_end, whole)

    def _narrow(self) -> tuple[Cell, Cell]:
        prober, suspect, judge = self._prober, self.outcome.suspect, self._jury.verdict
        shared = {n: v for n, v in self._good.versions.items() if n in self._bad.versions and n != PYTHON}
        base = replace(self._base, pins={**self._base.pins, **shared})
        edge = self.end_cells
        if suspect:
            change = self._named[0]
            versions = releases_between(
                partial(history, prober.index(base)), suspect, change.good or "", change.bad or ""
            )

            announce_line(prober, suspect, versions)

            def candidate(version: str) -> Cell:
                return ends.in_era(base, {**shared, suspect: version}, prober)

            edge = list(map(candidate, self._jury.along(versions, candidate, lambda v: prober.is_cheap(candidate(v)))))
        good, bad = map(self._pins, edge)
        extras = shared_extras(*(ends.file_of(end, cell, prober) for end, cell in self._files()))
        base = replace(base, requirements=base.requirements + extras)
        cell = partial(cell_for, base, install=self._install, fallback={**good, **bad})
        self._isolator = isolator = Isolator(prober, cell, judge, self._evidence.ahead)
        if suspect:
            # The control moves the suspect alone. It is a confirming run, so a guilty suspect needs no further one.
            control = mix(good, bad, {suspect})
            self._evidence.confirm([cell(control)] if control != bad else [])
            bad = control if isolator.verdict(control) == "bad" else bad
        self.outcome.found = isolation = isolator.isolate(good, bad)
        return cell(isolation.good), cell(isolation.bad)

    def _files(self) -> list[tuple[End, Cell]]:
        return list(zip((self._good, self._bad), self.end_cells, strict=True))

    def _pins(self, cell: Cell) -> Pins:
        pins = self._prober.pins(cell)
        return {} if pins is None else self._with_python(pins, cell)

    def _with_python(self, pins: Pins, cell: Cell) -> Pins:
        """Where the ends differ in it, Python is one more package that may be the culprit."""
        packages = {name: version for name, version in pins.items() if name != PYTHON}
        return {**packages, PYTHON: cell.python} if self._pythons_differ else packages


def _why_unsure(conclusion: Conclusion, found: Isolation | None) -> str:
    seen = f"it failed in {conclusion.good} on the good side, and in {conclusion.bad} on the bad"
    if conclusion.kind == "everywhere":
        return f"The failure is flaky at both ends, so no release is to blame for it ({seen})."
    where = f"The boundary at {', '.join(map(str, found.culprits))}" if found else "The difference between the ends"
    variable = limits.PROBES.variable
    hint = f"The search has used its {limits.PROBES.value()} runs, and {variable} gives it more."
    return f"{where} did not hold up when it was run again ({seen})." + f" {hint}" * (conclusion.kind == "out of runs")


def direction_of(good: End, bad: End, changes: list[VersionChange], otherwise: Direction = "broke") -> Direction:
    """The search is for a fix if the good end is the newer one."""
    if good.moment and bad.moment:
        return "fixed" if good.moment > bad.moment else "broke"
    moves = [(good.age_of(c.package, c.good), bad.age_of(c.package, c.bad)) for c in changes if c.good and c.bad]
    newer = sum(1 if of_good > of_bad else -1 for of_good, of_bad in moves if of_good and of_bad)
    return "fixed" if newer > 0 else "broke" if newer < 0 else otherwise
