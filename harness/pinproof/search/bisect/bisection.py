"""A whole bisection: both ends, the line of releases, the control, the narrowing and the confirmation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from packaging.version import Version

from pinproof.base import limits
from pinproof.base.direct_url import is_url
from pinproof.model.results import Check, Result
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, mix
from pinproof.search.algorithms.isolate import Isolation, releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.choice import choose
from pinproof.search.bisect.coupled import cause_among
from pinproof.search.bisect.span import Direction, Span
from pinproof.search.bisect.ways_out import WayOut, WaysOut
from pinproof.search.budget import OutOfRuns
from pinproof.search.flakiness.evidence import jury_for
from pinproof.search.flakiness.jury import Conclusion
from pinproof.search.isolator import Isolator
from pinproof.search.prober import ProbeRecord
from pinproof.search.releases import history, why_yanked
from pinproof.search.symptom import AnyFailure, Failing, Symptom
from pinproof.system.index import Index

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


def bisect(span: Span, pattern: str | None) -> Bisection:
    """`pattern` is --match."""
    search, prober = _Search(span), span.prober
    outcome = search.outcome
    prober.pipeline.announce("running both ends")
    finished = prober.run_all(span.cells)
    choice = choose(prober, finished[0].job, finished[1].job, [each.result for each in finished], pattern)
    outcome.set_aside, outcome.doubt = choice.set_aside, choice.doubt
    if choice.doubt:
        results = (each.result for each in finished)
        outcome.doubt = " ".join([choice.doubt, *dict.fromkeys(filter(None, map(ends.advice, span.ends, results)))])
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
    def __init__(self, span: Span) -> None:
        self._span, self._prober = span, span.prober
        direction = span.direction(span.typed or span.pair.changes)
        self.outcome = Bisection(span.index, span.good, direction, span.suspect, span.prober.log, notes=span.notes)

    def follow(self, symptom: Failing) -> Conclusion:
        prober, outcome = self._prober, self.outcome
        self._jury, self._evidence = jury_for(prober, symptom, *self._span.cells)
        outcome.symptom, outcome.found = symptom, None
        outcome.conclusion = conclusion = self._jury.conclude(self._narrow)
        found, outcome.probes = outcome.found, list(prober.log)
        if conclusion.kind != "sure" or found is None:
            outcome.doubt = _why_unsure(conclusion, found)
            return conclusion
        if not (outcome.suspect or all(end.date for end in self._span.ends)):
            outcome.direction = self._span.direction(found.culprits, outcome.direction)
        hidden = ", ".join(map(str, found.culprits))
        outcome.doubt = None if found.adjacent else f"Untestable releases hide the boundary. It lies within {hidden}."
        cells = {"good": self._isolator.cell(found.good), "bad": self._isolator.cell(found.bad)}
        runs = {side: [run.result for run in prober.records(prober.locked(cell))] for side, cell in cells.items()}
        outcome.sides = {side: (cell, runs[side][0]) for side, cell in cells.items()}
        outcome.failure = next(check for result in runs["bad"] for check in symptom.shown(result))
        try:
            outcome.cause = cause_among(self._isolator, self._jury, self._evidence, found) if found.adjacent else None
            outcome.probes = list(prober.log)
            prober.pipeline.announce("looking for a way out", 2)
            self._add_ways_out(symptom, found)
        except OutOfRuns:
            outcome.notes.append("The budget of runs was used up before every way out was tried.")
        outcome.trials = prober.log[len(outcome.probes) :]
        return conclusion

    def _add_ways_out(self, symptom: Failing, found: Isolation) -> None:
        outcome, span = self.outcome, self._span
        ways = WaysOut(span.allowed(self._isolator), found, outcome.suspect, self._jury, symptom, outcome.set_aside)
        if outcome.direction == "broke":
            outcome.ways_out += ways.upgrade(span.bad, span.pair.installs_all, symptom.failure.check.signature or "")
        # A third whole run would make the search cost as much again as its two ends.
        whole = not outcome.ways_out or bool(outcome.not_followed) or not self._evidence.takes_shortcuts
        kind: Literal["rollback", "upgrade"] = "rollback" if outcome.direction == "broke" else "upgrade"
        outcome.ways_out[:0] = ways.good_side(kind, span.good, span.bad, whole)

    def _narrow(self) -> tuple[Cell, Cell]:
        prober, jury = self._prober, self._jury
        good, bad = self._span.edge(lambda line, cell: jury.along(line, cell, lambda v: prober.is_cheap(cell(v))))
        cell = partial(self._span.pair.between, around=(good, bad))
        self._isolator = isolator = Isolator(prober, cell, jury.verdict, self._evidence.ahead)
        if suspect := self._span.suspect:
            # The control moves the suspect alone. It is a confirming run, so a guilty suspect needs no further one.
            control = mix(good, bad, {suspect})
            self._evidence.confirm([cell(control)] if control != bad else [])
            bad = control if isolator.verdict(control) == "bad" else bad
        self.outcome.found = isolation = isolator.isolate(good, bad)
        return cell(isolation.good), cell(isolation.bad)


def _why_unsure(conclusion: Conclusion, found: Isolation | None) -> str:
    seen = f"it failed in {conclusion.good} on the good side, and in {conclusion.bad} on the bad"
    if conclusion.kind == "everywhere":
        return f"The failure is flaky at both ends, so no release is to blame for it ({seen})."
    where = f"The boundary at {', '.join(map(str, found.culprits))}" if found else "The difference between the ends"
    variable = limits.PROBES.variable
    hint = f"The search has used its {limits.PROBES.value()} runs, and {variable} gives it more."
    return f"{where} did not hold up when it was run again ({seen})." + f" {hint}" * (conclusion.kind == "out of runs")
