"""A whole bisection: both ends, the line of releases, the control, the narrowing and the confirmation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from packaging.version import Version

from pinproof.base import limits
from pinproof.base.direct_url import DirectUrl, UrlPin
from pinproof.judge.failures import Failure
from pinproof.model.results import Check, Result, failures, is_inconclusive
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, mix
from pinproof.search.algorithms.isolate import Isolation, releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.choice import choose
from pinproof.search.bisect.commits import CommitFinder, CommitSearch
from pinproof.search.bisect.coupled import cause_among
from pinproof.search.bisect.end_pair import Direction, EndPair
from pinproof.search.bisect.ways_out import WayOut, WaysOut
from pinproof.search.budget import OutOfRuns
from pinproof.search.flakiness.evidence import Evidence, FailureJury
from pinproof.search.flakiness.jury import Conclusion
from pinproof.search.flakiness.policy import RISK, SPARE_CHEAP_RUNS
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
    cutoffs: Sequence[str] = ()
    # What --repo added.
    commits: CommitSearch | None = None

    @property
    def culprits(self) -> list[VersionChange]:
        return self.found.culprits if self.found and not self.doubt else []

    def release_line(self, name: str, probed: Collection[str]) -> dict[str, str | None]:
        """All releases from the lowest to the highest probed one, each with the reason if it was yanked."""
        if any(isinstance(each, UrlPin) for each in probed):
            return {}
        line = sorted(probed, key=Version)
        between = releases_between(partial(history, self.index), name, line[0], line[-1]) if len(line) > 1 else []
        return {version: why_yanked(self.index, name, version) for version in sorted({*line, *between}, key=Version)}


def bisect(pair: EndPair, pattern: str | None, repository: DirectUrl | None) -> Bisection:
    """`pattern` is --match. With a repository, the search goes on from two releases to the commit between them."""
    prober, direction = pair.prober, pair.direction(pair.typed or pair.changes)
    outcome = Bisection(pair.index, pair.locks[0], direction, pair.suspect, prober.log, notes=pair.notes)
    outcome.cutoffs = pair.cutoffs
    prober.pipeline.announce("running both ends")
    good, bad = prober.run_all([pair.old.cell, pair.new.cell])
    choice = choose(prober, good, bad, pattern)
    outcome.set_aside, outcome.doubt = choice.set_aside, choice.doubt
    if choice.doubt:
        advice = ends.advice(pair.good, good.result), ends.advice(pair.bad, bad.result)
        outcome.doubt = " ".join([choice.doubt, *dict.fromkeys(filter(None, advice))])
    waiting = list(choice.symptoms)
    unsure: list[Check] = []
    for symptom in choice.symptoms[:_MOST_FOLLOWED]:
        waiting.remove(symptom)
        outcome.not_followed = [*unsure, *(each.failure.check for each in waiting)]
        if (kind := _SymptomSearch(pair, symptom, outcome).run(repository).kind) == "sure":
            break
        (outcome.set_aside if kind == "everywhere" else unsure).append(symptom.failure.check)
    return outcome


class _SymptomSearch:
    """Follows one symptom, and writes what it finds into the outcome."""

    def __init__(self, pair: EndPair, symptom: Failing, outcome: Bisection) -> None:
        self._pair, self._prober, self._symptom, self._outcome = pair, pair.prober, symptom, outcome
        self._jury = FailureJury(pair.prober, symptom, pair.old.cell, pair.new.cell)
        outcome.symptom, outcome.found = symptom, None

    def run(self, repository: DirectUrl | None) -> Conclusion:
        pair, prober, symptom, outcome = self._pair, self._prober, self._symptom, self._outcome
        outcome.conclusion = conclusion = self._jury.conclude(self._narrow)
        found, outcome.probes = outcome.found, list(prober.log)
        if conclusion.kind != "sure" or found is None:
            outcome.doubt = _why_unsure(conclusion, found)
            return conclusion
        if not outcome.suspect:
            outcome.direction = pair.direction(found.culprits, outcome.direction)
        hidden = ", ".join(map(str, found.culprits))
        outcome.doubt = None if found.adjacent else f"Untestable releases hide the boundary. It lies within {hidden}."
        cells = self._isolator.sides(found)
        runs = {side: [run.result for run in prober.records(prober.locked(cell))] for side, cell in cells.items()}
        outcome.sides = {side: (cell, runs[side][0]) for side, cell in cells.items()}
        outcome.failure = next(check for result in runs["bad"] for check in symptom.shown(result))
        try:
            outcome.cause = cause_among(self._isolator, self._jury, found) if found.adjacent else None
            outcome.probes = list(prober.log)
            # Two whole runs for the ways out would cost as much again as the two ends did.
            is_brief = self._jury.evidence.takes_shortcuts and not outcome.not_followed
            ways, failure = WaysOut(pair, self._isolator, found, self._works), symptom.failure.check.signature or ""
            for way in ways.find(outcome.direction, failure, is_one_whole_run_enough=is_brief):
                outcome.ways_out.insert(0, way)
        except OutOfRuns:
            outcome.notes.append("The budget of runs was used up before every way out was tried.")
        outcome.trials = prober.log[len(outcome.probes) :]
        if repository:
            jury = FailureJury(prober, symptom, *cells.values())
            culprits = [outcome.cause] if outcome.cause else found.culprits
            outcome.commits = CommitFinder(prober, repository, cells, outcome.direction, jury).find(culprits)
        return conclusion

    def _narrow(self) -> tuple[Cell, Cell]:
        jury = self._jury
        good, bad = self._pair.edge(jury.along)
        cell = partial(self._pair.between, around=(good, bad))
        self._isolator = isolator = Isolator(self._prober, cell, jury.verdict, jury.evidence.ahead)
        if suspect := self._pair.suspect:
            # The control moves the suspect alone. It is a confirming run, so a guilty suspect needs no further one.
            control = mix(good, bad, {suspect})
            jury.evidence.confirm([cell(control)] if control != bad else [])
            bad = control if isolator.verdict(control) == "bad" else bad
        self._outcome.found = isolation = isolator.isolate(good, bad)
        return cell(isolation.good), cell(isolation.bad)

    def _works(self, cell: Cell, whole: bool) -> bool:
        return self._jury.verdict(cell, RISK) == "good" and (not whole or self._breaks_nothing_else(cell))

    def _breaks_nothing_else(self, cell: Cell) -> bool:
        """The failures that the good end has too do not count."""
        prober, old = self._prober, self._symptom.baseline
        noise, job = prober.noise, prober.locked(cell)
        result = prober.run(cell)
        if not isinstance(job, Job) or old is None or is_inconclusive(result):
            return False
        excused = {check.name for check in self._outcome.set_aside}
        new = [Failure(check, noise, any_numbers=True) for check in failures(noise.steadied(result))]
        for failure in (each for each in new if each.check.name not in excused and not each.shown(old)):
            # A flaky test has no say. A few runs of it alone show whether it is one.
            evidence = Evidence(prober, Failing(failure, old), [job])
            evidence.run([job] * SPARE_CHEAP_RUNS if evidence.takes_shortcuts else [])
            if self._symptom.is_shown(result) or not evidence.tally(job).passed:
                return False
        return True


def _why_unsure(conclusion: Conclusion, found: Isolation | None) -> str:
    seen = f"it failed in {conclusion.good} on the good side, and in {conclusion.bad} on the bad"
    if conclusion.kind == "everywhere":
        return f"The failure is flaky at both ends, so no release is to blame for it ({seen})."
    where = f"The boundary at {', '.join(map(str, found.culprits))}" if found else "The difference between the ends"
    variable = limits.PROBES.variable
    hint = f"The search has used its {limits.PROBES.value()} runs, and {variable} gives it more."
    return f"{where} did not hold up when it was run again ({seen})." + f" {hint}" * (conclusion.kind == "out of runs")
