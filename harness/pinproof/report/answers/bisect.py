"""The answer of `pinproof bisect`, on the terminal and as a page."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from pinproof.base.terminal import for_terminal
from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import SCHEMA, Issue, Result, Run, encode
from pinproof.report import escape, html, summary
from pinproof.report.answers import common as answers
from pinproof.report.view import View
from pinproof.search.algorithms.boundary import Verdict
from pinproof.search.algorithms.delta_debugging import VersionChange

_TILES = {"good": ("✓", "good"), "bad": ("✗", "bad"), "untestable": ("?", "odd")}


@dataclass(frozen=True)
class Step:
    """One probe, in the order in which they ran."""

    number: int
    # Its versions of the packages in question, and how many others differ from the good end's.
    pins: dict[str, str]
    others: int
    verdict: Verdict
    reason: str | None
    confirming: bool
    forced: bool
    result: Result

    @property
    def notes(self) -> list[str]:
        true = {
            "against metadata": self.forced,
            "confirming": self.confirming,
            "simulated CUDA": self.result.device == "simulated",
        }
        return [note for note, holds in true.items() if holds]

    @property
    def brief_reason(self) -> str:
        """Less the part of uv's proof that only repeats the probe's own pins."""
        reason = re.sub(
            r"^conflict: Because ([^ ]+ depends on [^ ]+) and you require .*", r"conflict: \1", self.reason or ""
        )
        return escape.shorten(reason, 300)

    @property
    def tile(self) -> tuple[str, str]:
        return _TILES[self.verdict]

    @property
    def label(self) -> str:
        pins = [f"{name} {version}" for name, version in self.pins.items()]
        others = [summary.count(self.others, "other change" if pins else "change")] if self.others else []
        return ", ".join(pins + others) or "the good end"

    def has(self, name: str, version: str) -> bool:
        return name in self.pins and Version(self.pins[name]) == Version(version)


@dataclass(frozen=True)
class Way:
    kind: str
    pins: dict[str, str]
    lock: str
    without: Sequence[str] = ()

    @property
    def spelled(self) -> str:
        words = [f"{name}=={version}" for name, version in self.pins.items()]
        return " ".join(words + [f"without {', '.join(self.without)}"] * bool(self.without))


@dataclass(frozen=True)
class Answer:
    direction: str
    culprits: Sequence[VersionChange]
    # Why there is no culprit.
    doubt: str | None
    steps: Sequence[Step]
    # The releases from end to end of each package in question, oldest first.
    lines: Mapping[str, Sequence[str]]
    # The reason for each of those that was yanked, by "name version".
    yanked: Mapping[str, str]
    created: str
    # How the two closest locks differ, in all their packages.
    difference: Sequence[VersionChange] = ()
    # Where untestable releases hide the boundary, the span that it lies in.
    span: Sequence[VersionChange] = ()
    signature: str | None = None
    issue: Issue | None = None
    locks: Mapping[str, str] = field(default_factory=dict)
    reproduce: str | None = None
    ways_out: Sequence[Way] = ()
    # Of culprits that metadata ties together, the one release that was seen to decide it.
    cause: VersionChange | None = None

    @property
    def headline(self) -> str:
        if self.doubt:
            return self.doubt
        if self.cause:
            tied = " and ".join(change.package for change in self.culprits if change.package != self.cause.package)
            return f"{self._named(self.cause)} {self.direction} it; metadata makes {tied} move with it"
        verb = self.direction + (" it together" if len(self.culprits) > 1 else " it")
        return f"{summary.listing([self._named(change) for change in self.culprits], 4)} {verb}"

    @property
    def run(self) -> Run:
        results = {step.result.id: step.result for step in self.steps}
        return Run(schema=SCHEMA, results=list(results.values()), created=self.created)

    @property
    def document(self) -> dict[str, object]:
        untestable = [step for step in self.steps if step.verdict == "untestable"]
        return {
            "schema": SCHEMA,
            "direction": self.direction,
            "culprits": self.culprits,
            "cause": self.cause,
            "untestable": [{"pins": step.pins, "reason": step.reason} for step in untestable],
            "probes": len(self.steps),
            "reason": self.doubt,
            "range": self.span,
            "signature": self.signature,
            "issue": self.issue,
            "difference": self.difference,
            "yanked": self.yanked,
            "locks": self.locks,
            "reproduce": self.reproduce,
            "ways_out": [{"kind": way.kind, "pins": way.pins, "lock": way.lock} for way in self.ways_out],
        }

    def is_edge(self, name: str, version: str) -> bool:
        edges = [self.cause] if self.cause else self.difference
        return any(change.package == name and version in (change.good, change.bad) for change in edges)

    def _named(self, change: VersionChange) -> str:
        before, after = (change.bad, change.good) if self.direction == "fixed" else (change.good, change.bad)
        if before and after:
            return f"{change.package} {after} (from {before})"
        return f"Adding {change.package} {after}" if after else f"Removing {change.package} {before}"


def write(answer: Answer, folder: ReportFolder) -> None:
    folder.write("bisect.json", encode(answer.document))
    folder.write("report.html", html.render(View(answer.run), "bisect.html", answer=answer))


def show(answer: Answer, folder: Path) -> None:
    text = "".join(f"{for_terminal(line)}\n" for line, _ in _lines(answer, folder))
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def _lines(answer: Answer, folder: Path) -> Iterator[tuple[str, str]]:
    yield from answers.section("Probes", [_probe(step) for step in answer.steps])
    yield from answers.section("Yanked", [f"{name}: {why or 'no reason given'}" for name, why in answer.yanked.items()])
    failure = [answer.signature, answer.issue and f"upstream: {answer.issue.url}  {answer.issue.note}"]
    yield from answers.section("Signature", [line for line in failure if line])
    yield from answers.section("Lock difference, from good to bad", [*map(str, answer.difference)])
    yield from answers.section("Locks", [f"{side}: {path}" for side, path in answer.locks.items()])
    yield from answers.section("Reproduce", [answer.reproduce] if answer.reproduce else [])
    ways = [f"{way.kind}: {way.spelled} (lock: {way.lock})" for way in answer.ways_out]
    yield from answers.section("Ways out, each seen to pass", ways)
    yield from answers.closing(answer.headline + ("" if answer.doubt else "."), folder)


def _probe(step: Step) -> str:
    said = f"{step.number}. {step.verdict}: {step.label}" + (f" ({', '.join(step.notes)})" if step.notes else "")
    return said + (f": {step.brief_reason}" if step.reason else "")
