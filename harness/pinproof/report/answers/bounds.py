"""The answer of `pinproof bounds`, on the terminal and as a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
from packaging.version import Version

from pinproof.base.errors import Exit
from pinproof.base.phrases import count, listing
from pinproof.model.results import Result, Run, encode, is_conclusive
from pinproof.report import escape, html
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.failing_checks import lines_by_cause
from pinproof.report.causes import SharedCause
from pinproof.report.overview import Overview
from pinproof.search.algorithms.specifiers import Bound
from pinproof.search.bounds.grid import Audit, MeasuredGrid
from pinproof.search.bounds.set_aside import Repeats, SetAside

_MOST_CAUSES = 10


@dataclass(frozen=True)
class BoundsReport:
    run: Run
    grid: MeasuredGrid
    bounds: Sequence[Bound]
    audit: Sequence[Audit]
    repeats: Repeats = field(default_factory=Repeats)

    @property
    def set_aside(self) -> list[str]:
        return lines_by_cause(self.repeats.listed)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.repeats.notes, *(note for each in self.run.results for note in each.notes)]))

    @property
    def headline(self) -> str:
        if self.run.partial:
            return "Interrupted, so there are no bounds"
        broken, untested = len(self.grid.points("fail")), len(self.grid.points("untested"))
        noun = {1: "release", 2: "pair"}.get(len(self.grid.axes), "combination")
        ran = broken + len(self.grid.points("pass"))
        said = f"{broken:,} of {count(ran, f'allowed {noun}')} {'is' if broken == 1 else 'are'} broken"
        more = f"; {untested:,} more could not be tested" if untested else ""
        return said + more if ran else f"No {noun} could be tested"

    @cached_property
    def view(self) -> Overview:
        """The run without the releases that never ran, whose empty rows and columns would crowd out the rest."""
        shown = [r for r in self.run.results if not any(r.pins[name] in idle for name, idle in self._idle.items())]
        planned = self.run.planned if self.run.partial else [result.id for result in shown]
        return Overview(msgspec.structs.replace(self.run, results=shown, planned=planned))

    @property
    def left_out(self) -> list[str]:
        return [
            f"Not drawn, since no cell with them could be installed: {name} {listing(idle, 12)}."
            for name, idle in self._idle.items()
            if idle
        ]

    @cached_property
    def _idle(self) -> dict[str, list[str]]:
        """The releases that never ran. None is hidden if there is one axis, or if nothing ran at all."""
        live = [
            point for point, cells in self.grid.cells.items() if any(c.checks or c.outcome == "error" for c in cells)
        ]
        return {
            name: sorted({point[n] for point in self.grid.cells} - {point[n] for point in live}, key=Version)
            for n, name in enumerate(self.grid.axes if live and len(self.grid.axes) > 1 else ())
        }

    def strip(self, row: Audit) -> list[Result]:
        """The cells behind a row of the audit."""
        return [
            result
            for cells in self.grid.cells.values()
            for result in cells
            if result.checks and result.packages.get(row.package) == row.version
        ]

    def answer(self, rules: str | None = None) -> Answer:
        """`rules` is the configuration for a bot that --emit asked for."""
        causes = [cause for cause in self.view.causes if cause.mark.key != "conflict" and not _is_set_aside(cause)]
        more = [f"and {len(causes) - _MOST_CAUSES:,} more"] if len(causes) > _MOST_CAUSES else []
        sections = {
            "Causes": [*(line for each in causes[:_MOST_CAUSES] for line in _cause(each)), *more],
            "What works": [] if self.run.partial else [*map(str, self.bounds)] or ["Nothing was seen to pass."],
            "Declared against working": _audit(self.audit),
            "Set aside, since they fail on every version": self.set_aside,
            "Notes": self.notes,
        }
        document = {**msgspec.structs.asdict(self.run), "bounds": self.bounds, "audit": self.audit}
        aside = [{"target": target, "check": c.name, "signature": c.signature} for target, c in self.repeats.listed]
        document |= {"preexisting": aside, "notes": self.notes}
        document |= {"rules": rules} if rules else {}
        timed_out = any(result.outcome == "timeout" for result in self.run.results)
        code = Exit.OK if is_conclusive(self.run) and not timed_out else Exit.COULD_NOT_TELL
        page = html.render(self.view, "bounds.html", answer=self)
        files: dict[str, str | bytes] = {"report.html": page, "bounds.json": encode(document)}
        return Answer(f"{self.headline}.", sections, document, code, files, self.run, self.view, self.left_out, rules)


def _is_set_aside(cause: SharedCause) -> bool:
    return all(isinstance(check, SetAside) for case in cause.cases for check in case.checks)


def _cause(cause: SharedCause) -> Iterator[str]:
    cells = count(len(cause.cases), "cell")
    if cause.mark.key == "unsupported" and all(case.result.outcome != "unsupported" for case in cause.cases):
        yield f"{cells} skipped {listing(cause.checks, 2)}: {escape.shorten(cause.text, 300)}"
        return
    kind = "" if cause.mark.key == "fail" else f", {cause.mark.label}"
    yield f"{cells}{kind}: {escape.shorten(cause.text, 300)}"
    yield from (f"  {escape.shorten(span, 300)}" for span in cause.spans.values() if span)
    yield from (f"  {issue.label}: {issue.url}" for issue in cause.issues)


def _audit(audit: Sequence[Audit]) -> list[str]:
    rows = [("Release", "Declares", "Works with", "Broken")] if audit else []
    rows += [
        (f"{r.package} {r.version}", r.dependency + r.declared, r.works or "none of them", f"{r.broken} of {r.allowed}")
        for r in audit
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
