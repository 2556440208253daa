"""Runs two sides of one target, one run at a time and turn about, until it can be told what differs."""

import dataclasses
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from pinproof.base.errors import CouldNotTell
from pinproof.base.phrases import listing
from pinproof.model.results import Check
from pinproof.run.job import Job
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.diff import cost, new_warnings, output, recorded
from pinproof.search.diff.cost import RESOURCES, Measurement
from pinproof.search.diff.model import KINDS, Difference, Finding, Findings, Kind
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.values import Values
from pinproof.search.diff.watched import WatchedSide
from pinproof.search.pipeline import Pipeline
from pinproof.search.prober import lock_key
from pinproof_cell._trace._recorder import MOST_VALUES

# A difference is reported only after it has shown in this many runs of each side.
CONFIRMING_RUNS = 4
_TRACED: tuple[Kind, ...] = ("value", "output", "warning")
# At a first look, only a gain of this many seconds or bytes is worth the runs that it takes to confirm one.
_LARGE_GAIN = {"time": 0.5, "memory": 50e6}
_ENDS_OTHERWISE = "the check ends another way"


@dataclass(frozen=True)
class _Ending:
    """The key of a difference in how a check ends."""

    check: str


class Comparison:
    def __init__(
        self,
        pipeline: Pipeline,
        base: Job,
        head: Job,
        kinds: Collection[Kind],
        tolerance: Tolerance,
        optional: Collection[Kind] = (),
    ) -> None:
        """The `optional` kinds are compared too, but it is no doubt if they cannot be.

        If there are no others, they are compared only where a first look shows something.
        """
        self._required = kinds
        # A checkout that takes the place of a release is the library under test, and not the user's own code.
        own = sorted({each.name for each in base.needs.local} & {each.name for each in head.needs.local})
        self.base, self.head = WatchedSide(pipeline, "base", base, own), WatchedSide(pipeline, "head", head, own)
        self.kinds, self.tolerance = [kind for kind in KINDS if kind in {*kinds, *optional}], tolerance
        self.findings: dict[Kind, Findings] = {}
        self.measurements: list[Measurement] = []
        self.notes: list[str] = []
        # Why finding no difference would not mean that there is none.
        self.doubts: list[str] = []
        # For each check with a difference, the step before which every value is kept.
        self._windows: Mapping[str, int] = {}
        self._probes: dict[Hashable, WatchedSide] = {}
        self._found_in_probes: dict[Hashable, dict[Kind, Findings]] = {}
        self.target = base.cell.target.name

    def run(self) -> "Comparison":
        self.base.pipeline.announce("comparing behaviour")
        if not self._required:
            self.kinds = self._first_look()
        try:
            if self.kinds:
                self._compare_plain_runs()
            if any(kind in _TRACED for kind in self.kinds):
                self._compare_traces()
            if "output" in self.kinds:
                self.findings["output"].differences = dict(self._outcomes()) | self.findings["output"].differences
        except CouldNotTell as problem:
            self.doubts.append(str(problem))
        return self

    @property
    def differences(self) -> dict[tuple[Kind, Hashable], Difference]:
        """A value is the cause of what is printed, so values come first."""
        found = ((kind, self.findings[kind].differences) for kind in KINDS if kind in self.findings)
        return {
            (kind, key): replace(each, target=self.target) for kind, listed in found for key, each in listed.items()
        }

    @property
    def noisy(self) -> list[Finding]:
        found = (each for findings in self.findings.values() for each in findings.noisy)
        return list(dict.fromkeys(replace(each, target=self.target) for each in found))

    def probe(self, job: Job, kind: Kind, key: Hashable) -> Verdict:
        """Whether other pins show one of the differences that were found."""
        job = dataclasses.replace(job, only=self.base.job.only)
        side = self._probes.setdefault(
            lock_key(job), WatchedSide(self.base.pipeline, "probe", job, self.base.own_packages)
        )
        try:
            if not side.plain:
                side.measure()
        except CouldNotTell:
            return "untestable"
        base, head, own = (each.endings() for each in (self.base, self.head, side))
        if isinstance(key, _Ending):
            ending = own.get(key.check)
            return "good" if ending == base.get(key.check) else "bad" if ending == head[key.check] else "untestable"
        if not base.items() & head.items() <= own.items():
            return "untestable"
        if kind in RESOURCES:
            return self._probe_cost(side, next(m for m in self.measurements if (m.resource, m.test) == (kind, key)))
        if not side.traces:
            self._trace(side)
            self._found_in_probes[lock_key(job)] = self._traced_findings(side)[0]
        if self._found_in_probes[lock_key(job)][kind].shows(key):
            return "bad"
        # If the traced run went wrong, it may only have stopped before the difference.
        is_whole = self.head.endings(also_traced=True).keys() & own.keys() <= side.endings(also_traced=True).keys()
        return "good" if is_whole else "untestable"

    def _probe_cost(self, side: WatchedSide, measurement: Measurement) -> Verdict:
        """A busy machine adds to a run's time and never takes from it, so only a slow run is repeated."""
        for _ in range(2):
            if side.measured[-1].work and measurement.is_nearer_head(side.measured[-1]):
                side.measure()
        last = side.measured[-1]
        return "untestable" if not last.work else "bad" if measurement.is_nearer_head(last) else "good"

    def _first_look(self) -> list[Kind]:
        """The kinds that seem to differ in one run of each side. Those runs confirm nothing, so they go together."""
        WatchedSide.trace([self.base, self.head], {}, with_values=False)
        costs = () if self._is_cut_off else self.kinds
        rises = (
            each for each in cost.measurements(costs, self.base.traces, self.head.traces) if each.verdict != "no rise"
        )
        seen: set[Kind] = {each.resource for each in rises if each.gain >= _LARGE_GAIN[each.resource]}
        if self._differs_in_traces():
            self._trace(self.base)  # Most often a clock was printed, and one more run shows that.
        if self._differs_in_traces():
            seen |= {"output", "warning"}
        return [kind for kind in self.kinds if kind in seen]

    def _differs_in_traces(self) -> bool:
        return any(each.differences for each in self._traced_findings(self.head)[0].values())

    def _cannot_tell(self, kinds: Collection[Kind], why: str) -> None:
        (self.doubts if any(kind in self._required for kind in kinds) else self.notes).append(why)

    def _compare_plain_runs(self) -> None:
        base, head = self.base.measured, self.head.measured
        for pairs in range(1, cost.MOST_PAIRS + 1):
            # The order alternates, so that a machine that is getting busier favours neither side.
            for side in (self.base, self.head)[:: 1 if pairs % 2 else -1]:
                side.measure()
            is_comparable = not (self._is_cut_off or any(self._outcomes()))
            self.measurements = cost.measurements(self.kinds if is_comparable else (), base, head)
            if not cost.undecided(self.measurements) and (pairs >= CONFIRMING_RUNS or not any(self._outcomes())):
                break
        if "pass" not in self.base.endings().values():
            first = self.base.plain[0]
            self.doubts.append(f"no check passes on the base ({first.signature or first.reason or first.outcome})")
        if not self.measurements and (wanted := [each for each in RESOURCES if each in self.kinds]):
            said = f"{' and '.join(wanted)} could not be compared, since the two sides did not run to the same end"
            self._cannot_tell(wanted if set(self._required) <= set(wanted) else (), said)
        is_any_rise = any(each.verdict == "rise" for each in self.measurements)
        profiles = (self.base.profile(), self.head.profile()) if is_any_rise else None
        self.findings.update(cost.findings(self.measurements, profiles).items())
        for each in cost.undecided(self.measurements):
            said = (
                f"the head may take {each.ratio:.1f} times the {each.resource}{f' in {each.test}' if each.test else ''}"
            )
            self._cannot_tell([each.resource], f"{said}, but runs vary")

    @property
    def _is_cut_off(self) -> bool:
        """Whether --smoke has stopped a run, which is the one reason that a script's pass can have."""
        runs = [*self.base.plain, *self.head.plain, *self.base.traced, *self.head.traced]
        is_stopped = any(check.outcome == "pass" and check.reason for run in runs for check in run.checks)
        return bool(self.base.pipeline.settings.smoke and is_stopped)

    def _outcomes(self) -> Iterator[tuple[Hashable, Difference]]:
        """A check that ends another way is the plainest difference in what a run prints."""
        base, head = self.base.steady_checks(), self.head.steady_checks()
        known = {check.name for result in self.base.plain for check in result.checks}
        for name, new in head.items():
            old = base.get(name)
            # A file that fails to import is a check of its own, which a side that imports it does not have.
            is_new_trouble = name not in known and new.outcome != "pass"
            if is_new_trouble or (old and old.outcome != new.outcome):
                shown = Difference(kind="output", check=name, base=_said(old), head=_said(new), summary=_ENDS_OTHERWISE)
                yield _Ending(name), shown

    def _compare_traces(self) -> None:
        for side, runs in ((self.base, 1), (self.head, 1), (self.base, 2)):
            if len(side.traces) < runs:
                self._trace(side)
        findings, values = self._traced_findings(self.head)
        # The further runs confirm a difference. They also keep every value shortly before it, where its cause may be.
        self._windows = values.steps
        while any(each.differences for each in findings.values()) and len(self.head.traces) < CONFIRMING_RUNS:
            if len(self.base.traces) == len(self.head.traces):
                self._trace(self.base)
            self._trace(self.head)
            findings, values = self._traced_findings(self.head)
        self.findings |= findings
        self._remark_on_traces()
        if values.is_mostly_noise:
            self.doubts.append("nearly every value differs between two runs of the same side")

    def _trace(self, side: WatchedSide) -> None:
        WatchedSide.trace([side], self._windows, with_values="value" in self.kinds)

    def _traced_findings(self, head: WatchedSide) -> tuple[dict[Kind, Findings], Values]:
        # The empty name stands for pytest's collection.
        checks = {"", *(self.base.endings(also_traced=True).keys() & head.endings(also_traced=True))}
        values = Values(self.base.traces, head.traces, checks, self.tolerance)
        if "value" in self.kinds:
            values.findings.differences |= recorded.compare(self.base.traced, head.traced, checks, head.traces[-1])
        findings: dict[Kind, Findings] = {
            "value": values.findings,
            "output": output.compare(self.base.traces, head.traces, checks, self.tolerance, self._is_cut_off),
            "warning": new_warnings.compare(self.base.traces, head.traces, checks),
        }
        return {kind: each for kind, each in findings.items() if kind in self.kinds}, values

    def _remark_on_traces(self) -> None:
        sides = (self.base, self.head)
        names = {check.name for check in self.base.plain[0].checks}
        steady = names.intersection(*(side.endings(also_traced=True) for side in sides))
        if left_out := sorted(names - steady):
            said = f"{listing(left_out, 1)} did not end the same way in every run, traced or not, and went uncompared"
            self._cannot_tell(_TRACED if len(left_out) >= len(steady) else (), said)
        if any(trace.is_full for side in sides for trace in side.traces):
            self.doubts.append(f"tracing stopped after {MOST_VALUES:,} values. Compare fewer tests at a time")


def _said(check: Check | None) -> str | None:
    return ": ".join(filter(None, [check.outcome, check.signature or check.reason])) if check else None
