"""The answer of `pinproof bisect`. Its page reads the report's attributes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import msgspec

from pinproof.base.direct_url import brief
from pinproof.base.errors import Exit
from pinproof.base.files import short_name
from pinproof.base.phrases import count, listing
from pinproof.model.results import SCHEMA, Result, Run, account, encode, passes
from pinproof.plan.cells import Cell
from pinproof.report import escape, html
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.certainty import confidence, how_sure
from pinproof.report.answers.commit import CommitReport
from pinproof.report.answers.failing_checks import lines_by_cause
from pinproof.report.overview import Overview
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.algorithms.delta_debugging import VersionChange, difference, is_same
from pinproof.search.bisect.bisection import Bisection
from pinproof.search.prober import ProbeRecord
from pinproof.search.releases import PYTHON

# torch changes a dozen CUDA libraries with it, so only the first few culprits get a line of releases.
_MOST_LINES = 4
_MOST_OTHERS, _MOST_REPEATS_LISTED = 5, 6


@dataclass(frozen=True)
class ProbeRow:
    number: int
    # Its versions of the packages in question.
    pins: dict[str, str]
    # How many other packages differ from the good end.
    others: int
    verdict: Verdict
    reason: str | None
    notes: list[str]
    result: Result

    @property
    def brief_reason(self) -> str:
        """The reason without the part of uv's proof that only repeats the probe's own pins."""
        repetitive = r"^conflict: Because ([^ ]+ depends on [^ ]+) and you require .*"
        return escape.shorten(re.sub(repetitive, r"conflict: \1", self.reason or ""), 300)

    @property
    def label(self) -> str:
        pins = [brief(f"{name} {version}") for name, version in self.pins.items()]
        others = [count(self.others, "other change" if pins else "change")] if self.others else []
        return ", ".join(pins + others) or "the good end"

    def has(self, name: str, version: str) -> bool:
        return name in self.pins and is_same(self.pins[name], version)

    def __str__(self) -> str:
        text = f"{self.number}. {self.verdict}: {self.label}" + (f" ({', '.join(self.notes)})" if self.notes else "")
        return text + (f": {self.brief_reason}" if self.reason else "")


class BisectReport:
    def __init__(
        self,
        bisection: Bisection,
        write_lock: Callable[[Cell, str], str],
        command: Callable[[str, str], str],
        commit: CommitReport | None = None,
    ) -> None:
        """`write_lock` saves a cell's lock under a name and returns its path. `command` reproduces it on a Python."""
        self.bisection, self._write_lock, self._command = bisection, write_lock, command
        self.commit = commit
        found, cause, sides = bisection.found, bisection.cause, bisection.sides
        names = [
            cause.package if cause else None,
            bisection.suspect,
            *(c.package for c in (found.culprits if found else ())),
        ]
        self._names = list(dict.fromkeys(filter(None, names)))
        self.rows = [self._row(number, probe) for number, probe in enumerate(bisection.probes, 1)]
        self.trials = [self._trial(number, probe) for number, probe in enumerate(bisection.trials, len(self.rows) + 1)]
        # For each package in question, its releases from end to end, each with the reason why it was yanked.
        probed = {name: {row.pins[name] for row in self.rows if name in row.pins} for name in self._names[:_MOST_LINES]}
        self.lines = {
            name: line for name, versions in probed.items() if (line := bisection.release_line(name, versions))
        }
        self.yanked = {f"{n} {v}": why for n, line in self.lines.items() for v, why in line.items() if why is not None}
        self.locks = {side: write_lock(cell, f"{side}.txt") for side, (cell, _) in sides.items()}
        self.ways_out = [(way, write_lock(way.cell, f"{way.kind}.txt")) for way in bisection.ways_out]
        self.difference = difference(*(self._versions(*side) for side in sides.values())) if sides else []
        self.failure = bisection.failure
        self.reproduce = command(self.locks["bad"], sides["bad"][0].python) if sides else None
        self.how_sure = how_sure(bisection.conclusion) if sides and bisection.conclusion else None
        self.is_forced = any(probe.forced and probe.result is sides["bad"][1] for probe in bisection.probes if sides)
        # The answer rests on the two sides of the boundary. The other probes keep their notes on the page.
        noted = [result for _, result in sides.values()] or [probe.result for probe in bisection.probes]
        unfollowed = lines_by_cause(("", check) for check in bisection.not_followed)[:_MOST_OTHERS]
        others = (f"Also new at the bad end, and not followed: {line}" for line in unfollowed)
        self.notes = list(dict.fromkeys([*bisection.notes, *others, *(note for each in noted for note in each.notes)]))
        self.set_aside = lines_by_cause(("", check) for check in bisection.set_aside)

    @property
    def headline(self) -> str:
        culprits, cause, direction = self.bisection.culprits, self.bisection.cause, self.bisection.direction
        if self.bisection.doubt:
            return self.bisection.doubt
        if cause:
            tied = " and ".join(change.package for change in culprits if change.package != cause.package)
            return f"{self._named(cause)} {direction} it; metadata makes {tied} move with it"
        verb = direction + (" it together" if len(culprits) > 1 else " it")
        verb += ", installed against metadata" if self.is_forced else ""
        return f"{listing([self._named(change) for change in culprits], 4)} {verb}"

    @property
    def place(self) -> str | None:
        """The check that fails, and the last line of the user's own code that its failure passed through."""
        return " at ".join([self.failure.name, *self.failure.frames[-1:]]) if self.failure else None

    def is_edge(self, name: str, version: str) -> bool:
        edges = [self.bisection.cause] if self.bisection.cause else self.difference
        return any(change.package == name and version in (change.good, change.bad) for change in edges)

    def answer(self, created: str) -> Answer:
        bisection, found = self.bisection, self.bisection.found
        signature, issue = (self.failure.signature, self.failure.issue) if self.failure else (None, None)
        document: dict[str, object] = {
            "schema": SCHEMA,
            "direction": bisection.direction,
            "culprits": bisection.culprits,
            "cause": bisection.cause,
            "untestable": [{"pins": r.pins, "reason": r.reason} for r in self.rows if r.verdict == "untestable"],
            "probes": len(self.rows),
            "reason": bisection.doubt,
            "range": found.culprits if found and bisection.sides and not found.adjacent else [],
            "signature": signature,
            "issue": issue,
            "difference": self.difference,
            "yanked": self.yanked,
            "locks": self.locks,
            "reproduce": self.reproduce,
            "ways_out": [
                {"kind": way.kind, "pins": way.pins, "lock": lock, "whole": way.whole} for way, lock in self.ways_out
            ],
            "confidence": confidence(bisection.conclusion) if bisection.conclusion and bisection.culprits else None,
            "preexisting": [{"check": check.name, "signature": check.signature} for check in bisection.set_aside],
            "notes": self.notes,
        }
        known = f"{issue.label}: {issue.url}  {issue.note}" if issue else None
        sections: dict[str, list[str]] = {
            "What fails": [line for line in (self.place, signature, known) if line],
            "Reproduce": [self.reproduce] if self.reproduce else [],
            "Ways out, each seen to pass": [
                f"{way.kind}: {way} (lock: {lock}{'' if way.whole else '; only the followed check was run'})"
                for way, lock in self.ways_out
            ],
            "How sure": [self.how_sure] if self.how_sure else [],
            "Set aside, since the good end fails so too": self.set_aside,
            "Yanked": [f"{release}: {why or 'no reason given'}" for release, why in self.yanked.items()],
            "Lock difference, from good to bad": [*map(str, self.difference)],
            "Locks": [f"{side}: {path}" for side, path in self.locks.items()],
            "Probes": [*self._probe_lines()],
            "Notes": self.notes,
        }
        # The page shows one run of each cell, which is a failed one if there is any.
        shown: dict[str, Result] = {}
        for row in sorted([*self.rows, *self.trials], key=lambda row: row.verdict != "bad"):
            shown.setdefault(row.result.id, row.result)
        run = Run(schema=SCHEMA, results=list(shown.values()), created=created)
        page = html.render(Overview(run), "bisect.html", answer=self)
        code = Exit.OK if bisection.culprits else Exit.COULD_NOT_TELL
        headline = self.headline + ("" if bisection.doubt else ".")
        if commit := self.commit:
            headline, code = commit.headline(headline), commit.code
            sections, document = sections | commit.sections, commit.added_to(document)
        return Answer(headline, sections, document, code, {"bisect.json": encode(document), "report.html": page})

    def _probe_lines(self) -> Iterator[str]:
        """A flaky failure takes many repeats, and those are counted rather than listed."""
        repeats = [row for row in self.rows if "again" in row.notes]
        is_long = len(repeats) > _MOST_REPEATS_LISTED
        yield from (str(row) for row in self.rows if not (is_long and "again" in row.notes))
        for label in dict.fromkeys(row.label for row in repeats if is_long):
            counts = Counter(row.verdict for row in repeats if row.label == label)
            yield f"Again with {label}: {', '.join(f'{count} {verdict}' for verdict, count in counts.items())}"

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
        reason = symptom.obstacle(result) if verdict == "untestable" else None
        result = msgspec.structs.replace(result, reproduce=command)
        return ProbeRow(number, pins, more, verdict, reason, [note for note in notes if notes[note]], result)

    def _trial(self, number: int, probe: ProbeRecord) -> ProbeRow:
        """A way out may be rid of the followed failure and have another."""
        row = self._row(number, probe)
        reason = row.reason or (None if passes(probe.result) else account(probe.result))
        return replace(row, reason=reason, notes=["tried as a way out", *row.notes])

    def _versions(self, cell: Cell, result: Result) -> dict[str, str]:
        # A conflict has no lock, so only the versions that it asked for are known.
        versions = result.packages or {**cell.request.held, **cell.pins}
        versions = versions | {name: str(each.url) for name, each in cell.request.held_urls.items() if name in versions}
        return {**versions, PYTHON: cell.python} if PYTHON in self.bisection.good_end else versions

    def _named(self, change: VersionChange) -> str:
        before, after = (change.bad, change.good) if self.bisection.direction == "fixed" else (change.good, change.bad)
        if before and after:
            return brief(f"{change.package} {after} (from {before})")
        return f"Adding {change.package} {after}" if after else f"Removing {change.package} {before}"
