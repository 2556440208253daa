"""The answer of `pinproof bisect`."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import msgspec

from pinproof.base.direct_url import brief
from pinproof.base.errors import Exit
from pinproof.base.files import short_name
from pinproof.base.phrases import count, listing
from pinproof.model.results import SCHEMA, Check, Result, Run, account, passes
from pinproof.plan.cells import Cell
from pinproof.report import dates, escape, findings
from pinproof.report.answers.answer import Answer, AnswerPage
from pinproof.report.answers.boundary import BoundaryReport, WriteLock
from pinproof.report.answers.certainty import confidence, how_sure
from pinproof.report.answers.commit import CommitReport
from pinproof.report.answers.failing_checks import lines_by_cause
from pinproof.report.blocks import (
    Block,
    Bullet,
    Code,
    Copyable,
    FactTable,
    Marked,
    ProbeTile,
    Sections,
    Variants,
    first,
)
from pinproof.search.algorithms.delta_debugging import VersionChange, difference, is_same
from pinproof.search.bisect.bisection import Bisection
from pinproof.search.prober import ProbeRecord
from pinproof.search.releases import PYTHON

# torch changes a dozen CUDA libraries with it, so only the first few culprits get a line of releases.
_MOST_LINES = 4
_MOST_OTHERS, _MOST_PROBES = 5, 30
_LINE_KEY = "Each probe has its number; select one to open it. The boundary is underlined."


@dataclass(frozen=True)
class ProbeRow(ProbeTile):
    # Its versions of the packages in question.
    pins: dict[str, str]
    reason: str | None
    notes: list[str]

    @property
    def bullet(self) -> Bullet:
        # uv's proof of a conflict ends by repeating the probe's own pins.
        reason = re.sub(r"^(conflict: )Because (\S+ depends on \S+) and you require .*", r"\1\2", self.reason or "")
        said = [", ".join([self.verdict, *self.notes]), self.label, escape.shorten(reason, 300)]
        return Bullet(self, " ", ": ".join(filter(None, said)))

    def has(self, name: str, version: str) -> bool:
        return name in self.pins and is_same(self.pins[name], version)


class BisectReport:
    def __init__(
        self,
        bisection: Bisection,
        write_lock: WriteLock,
        command: Callable[[str, str], str],
        commit: CommitReport | None,
    ) -> None:
        """`command` gives the command that runs a saved lock on a Python."""
        self.bisection, self._write_lock, self._command, self._commit = bisection, write_lock, command, commit
        found, cause, sides = bisection.found, bisection.cause, bisection.sides
        culprits = (change.package for change in (found.culprits if found else ()))
        names = [cause.package if cause else None, bisection.suspect, *culprits]
        self._names = list(dict.fromkeys(filter(None, names)))
        self.rows = [self._row(number, probe) for number, probe in enumerate(bisection.probes, 1)]
        self.trials = [self._trial(number, probe) for number, probe in enumerate(bisection.trials, len(self.rows) + 1)]
        self.difference = difference(*(self._versions(*side) for side in sides.values())) if sides else []

    def answer(self, created: str) -> Answer:
        bisection, found, sides = self.bisection, self.bisection.found, self.bisection.sides
        failure, conclusion, notes = bisection.failure, bisection.conclusion, self._notes()
        # For each package in question, its releases from end to end, each with the reason if it was yanked.
        probed = {name: {row.pins[name] for row in self.rows if name in row.pins} for name in self._names[:_MOST_LINES]}
        lines = {name: line for name, versions in probed.items() if (line := bisection.release_line(name, versions))}
        yanked = {f"{n} {v}": why for n, line in lines.items() for v, why in line.items() if why is not None}
        cells = {side: cell for side, (cell, _) in sides.items()}
        boundary = BoundaryReport(cells, bisection.ways_out, yanked, self._write_lock)
        reproduce = self._command(boundary.paths["bad"], cells["bad"].python) if sides else None
        document = {
            "schema": SCHEMA,
            "direction": bisection.direction,
            "culprits": bisection.culprits,
            "cause": bisection.cause,
            "untestable": [{"pins": r.pins, "reason": r.reason} for r in self.rows if r.verdict == "untestable"],
            "probes": len(self.rows),
            "reason": bisection.doubt,
            "range": found.culprits if found and sides and not found.adjacent else [],
            "signature": failure and failure.signature,
            "issue": failure and failure.issue,
            "difference": self.difference,
            **boundary.document,
            "reproduce": reproduce,
            "confidence": confidence(conclusion) if conclusion and bisection.culprits else None,
            "preexisting": [{"check": check.name, "signature": check.signature} for check in bisection.set_aside],
            "notes": notes,
        }
        drawn: list[Block] = [_LINE_KEY, *map(self._release_line, lines, lines.values())] if lines else []
        tally = ", ".join(f"{n} {verdict}" for verdict, n in Counter(row.verdict for row in self.rows).items())
        probes, trials = ([row.bullet for row in rows] for rows in (self.rows, self.trials))
        sections: Sections = {
            "What fails": [*_described(failure)] if failure else [],
            "Reproduce": [Copyable(reproduce)] if reproduce else [],
            "Releases": [Variants(page=drawn), *boundary.yanked],
            "Ways out, each seen to pass": boundary.ways_out,
            "How sure": [how_sure(conclusion)] if sides and conclusion else [],
            "Set aside, since the good end fails so too": lines_by_cause(("", check) for check in bisection.set_aside),
            "Lock difference, from good to bad": [*map(str, self.difference)],
            "Locks": boundary.locks,
            "Probes": [
                f"{count(len(self.rows), 'probe')}: {tally}",
                first(probes, _MOST_PROBES),
                Variants(page=trials),
            ],
            "Notes": [*notes, *dates.said(bisection.cutoffs)],
        }
        # The page shows one run of each cell, which is a failed one if there is any.
        shown: dict[str, Result] = {}
        for row in sorted([*self.rows, *self.trials], key=lambda row: row.verdict != "bad"):
            shown.setdefault(row.result.id, row.result)
        page = AnswerPage("bisect", Run(schema=SCHEMA, results=list(shown.values()), created=created))
        code = Exit.OK if bisection.culprits else Exit.COULD_NOT_TELL
        answer = Answer(bisection.doubt or f"{self._culprits()}.", sections, document, code, page)
        return self._commit.added_to(answer) if self._commit else answer

    def _culprits(self) -> str:
        bisection, culprits, sides = self.bisection, self.bisection.culprits, self.bisection.sides
        if cause := bisection.cause:
            tied = " and ".join(change.package for change in culprits if change.package != cause.package)
            return f"{self._named(cause)} {bisection.direction} it; metadata makes {tied} move with it"
        verb = bisection.direction + (" it together" if len(culprits) > 1 else " it")
        if sides and any(probe.forced and probe.result is sides["bad"][1] for probe in bisection.probes):
            verb += ", installed against metadata"
        return f"{listing([self._named(change) for change in culprits], 4)} {verb}"

    def _notes(self) -> list[str]:
        """Only the notes of the boundary's two sides matter to the answer. The page has those of every probe."""
        bisection = self.bisection
        noted = [result for _, result in bisection.sides.values()] or [probe.result for probe in bisection.probes]
        unfollowed = lines_by_cause(("", check) for check in bisection.not_followed)[:_MOST_OTHERS]
        others = (f"Also new at the bad end, and not followed: {line}" for line in unfollowed)
        return list(dict.fromkeys([*bisection.notes, *others, *(note for each in noted for note in each.notes)]))

    def _release_line(self, name: str, releases: Mapping[str, str | None]) -> FactTable:
        changes = [self.bisection.cause] if self.bisection.cause else self.difference
        edges = {version for change in changes if change.package == name for version in (change.good, change.bad)}
        labels = {version: version if why is None else f"{version} (yanked)" for version, why in releases.items()}
        header = [name, *(Marked(label) if version in edges else label for version, label in labels.items())]
        probes = ([row for row in self.rows if row.has(name, version)] for version in releases)
        return FactTable(header, [["", *(tiles if tiles else [None] for tiles in probes)]], is_release_line=True)

    def _row(self, number: int, probe: ProbeRecord) -> ProbeRow:
        cell, result, symptom = probe.cell, probe.result, self.bisection.symptom
        versions = self._versions(cell, result)
        moved = [
            change.package for change in difference(self.bisection.good_end, versions) if change.good and change.bad
        ]
        others = [name for name in moved if name not in self._names]
        # A single other change is named, since it may be what made the probe untestable.
        shown, more = ([*self._names, *others], 0) if len(others) == 1 else (self._names, len(others))
        verdict = symptom.verdict(result)
        notes = {
            "against metadata": probe.forced,
            "confirming": probe.confirming and result.checks,
            "again": probe.repeated and not probe.confirming,
            "some checks only": probe.only,
            "simulated CUDA": result.device == "simulated",
        }
        has_lock = result.packages and not probe.forced
        lock = self._write_lock(cell, f"locks/{short_name(cell.id)}.txt") if has_lock else None
        command = self._command(lock, cell.python) if lock else ""
        pins = {name: versions[name] for name in shown if name in versions}
        named = [brief(f"{name} {version}") for name, version in pins.items()]
        named += [count(more, "other change" if pins else "change")] if more else []
        label = ", ".join(named) or "the good end"
        reason = symptom.obstacle(result) if verdict == "untestable" else None
        result = msgspec.structs.replace(result, reproduce=command)
        return ProbeRow(result, number, verdict, label, pins, reason, [note for note in notes if notes[note]])

    def _trial(self, number: int, probe: ProbeRecord) -> ProbeRow:
        """A way out may fix the followed failure and still fail in another way, which is then its reason."""
        row = self._row(number, probe)
        reason = row.reason or (None if passes(probe.result) else account(probe.result))
        return replace(row, reason=reason, notes=["tried as a way out", *row.notes])

    def _versions(self, cell: Cell, result: Result) -> dict[str, str]:
        # A conflict has no lock, so only the versions that it asked for are known.
        versions = result.packages or {**cell.request.held, **cell.pins}
        versions = versions | {name: pin for name, pin in cell.request.url_pins.items() if name in versions}
        return {**versions, PYTHON: cell.python} if PYTHON in self.bisection.good_end else versions

    def _named(self, change: VersionChange) -> str:
        before, after = (change.bad, change.good) if self.bisection.direction == "fixed" else (change.good, change.bad)
        if before and after:
            return brief(f"{change.package} {after} (from {before})")
        return f"Adding {change.package} {after}" if after else f"Removing {change.package} {before}"


def _described(failure: Check) -> Iterator[Block]:
    yield Code(" at ".join([failure.name, *failure.frames[-1:]]))
    if failure.signature:
        yield Code(failure.signature)
    if failure.issue:
        yield findings.issue(failure.issue)
