"""The answer of `pinproof diff`."""

import linecache
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import asdict, replace

from pinproof.base.errors import Exit
from pinproof.base.phrases import count, listing
from pinproof.base.secrets import Secrets
from pinproof.model.results import DEVICE_UNUSED, SCHEMA, Run, encode
from pinproof.report import html
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.update import Bullet
from pinproof.report.overview import Overview
from pinproof.search.algorithms.delta_debugging import VersionChange
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import Difference, Finding

_F = TypeVar("_F", bound=Finding)
_HEADINGS = {"value": "Values", "output": "Output", "warning": "New warnings", "time": "Time", "memory": "Memory"}
# The terminal shows this many of a kind. The page and the JSON have all.
_MOST_LISTED = 8
_SEEDED = "To compare runs, the generators of Python, NumPy and torch were seeded. A program's own seeds override that."


class DiffReport:
    def __init__(self, comparisons: Sequence[Comparison], secrets: Secrets) -> None:
        self._comparisons, self._secrets = comparisons, secrets
        secrets.learn(
            {named for each in comparisons for side in (each.base, each.head) for named in side.named_texts()}
        )
        self._roots = {each.target: each.base.job.cell.target.root for each in comparisons}
        self.differences = [self._masked(found) for each in comparisons for found in each.differences.values()]
        self.noisy = [self._masked(found) for each in comparisons for found in each.noisy]
        self.doubts = [secrets.mask(f"{each.target}: {doubt}.") for each in comparisons for doubt in each.doubts]
        self.notes = [secrets.mask(f"{each.target}: {note}.") for each in comparisons for note in each.notes]
        self.notes += [_SEEDED] if comparisons else []
        if any(each.base.job.device == "simulated" for each in comparisons):
            self.notes.append("CUDA was simulated, so values, time and memory are those of the CPU.")
        for each in comparisons:
            if any(DEVICE_UNUSED in result.notes for result in (*each.base.plain, *each.head.plain)):
                self.notes.append(f"{each.target}: {DEVICE_UNUSED}")

    def answer(self, changes: Sequence[VersionChange], created: str) -> Answer:
        document = {
            "schema": SCHEMA,
            "differences": self.differences,
            "noisy": self.noisy,
            "culprits": culprits_of(self.differences),
            "changes": changes,
            "doubts": self.doubts,
            "notes": self.notes,
        }
        if self.differences:
            code, headline = Exit.FINDING, f"Behaves differently: {self.gist}. {caused_by(self.differences)}".rstrip()
        elif self.doubts:
            code, headline = Exit.COULD_NOT_TELL, f"Could not tell. {self.doubts[0]}"
        else:
            code, headline = Exit.OK, "No difference was found."
        return self.as_answer(headline, {"What changed": changes}, document, code, "diff.json", created)

    def as_answer(
        self,
        headline: str,
        more: Mapping[str, Sequence[object]],
        document: Mapping[str, object],
        code: Exit,
        json_name: str,
        created: str,
    ) -> Answer:
        """`more` has the sections that follow the comparison's own."""
        rest = {
            "Could not tell": self.doubts,
            "Too noisy to compare": [_named(each) for each in self.noisy],
            "Compared": [line for each in self._comparisons for line in _compared(each)],
            "Notes": self.notes,
            **more,
        }
        view = Overview(Run(schema=SCHEMA, results=[], created=created))
        page = html.render(view, "diff.html", answer=self, headline=headline, rest=rest)
        sections = {**self.sections, **rest, "Too noisy to compare": _shortened([[_named(n)] for n in self.noisy])}
        return Answer(headline, sections, document, code, {json_name: encode(document), "report.html": page})

    @property
    def sections(self) -> dict[str, list[str]]:
        return {
            heading: _shortened([[*self._lines(each)] for each in self.differences if each.kind == kind])
            for kind, heading in _HEADINGS.items()
        }

    @property
    def bullets(self) -> list[Bullet]:
        """The differences as `check` lists them, on the terminal and in a bot's comment."""
        both = ((each, " -> ".join(filter(None, [each.base, each.head]))) for each in self.differences)
        return [Bullet(self.title(each), shown) for each, shown in both]

    @property
    def gist(self) -> str:
        first, *others = self.differences
        return self.title(first) + (f", and {count(len(others), 'more difference')}" if others else "")

    def title(self, difference: Difference) -> str:
        visit = f", visit {difference.visit:,}" if difference.visit and difference.visit > 1 else ""
        return f"{_named(difference)}{visit}: {difference.summary}"

    def remarks(self, difference: Difference) -> Iterator[str]:
        if difference.called:
            yield f"The function called is {difference.called}."
        if difference.check not in (None, "script", "notebook"):
            others = f" and {count(difference.other_checks, 'other check')}" if difference.other_checks else ""
            yield f"In {difference.check}{others}."
        if difference.later:
            yield f"Not listed: {count(difference.later, 'later difference')}."
        if difference.culprits:
            yield caused_by([difference])

    def source_line(self, difference: Difference) -> str:
        if difference.cell or not (difference.file and difference.line):
            return ""
        line = linecache.getline(str(self._roots[difference.target] / difference.file), difference.line)
        return self._secrets.mask(line.strip())

    def curves(self, difference: Difference) -> list[str]:
        """The base's and the head's series, as the points of two lines in a box of 100 by 100."""
        visits, *sides = zip(*difference.series, strict=True)
        low, high = min(map(min, sides)), max(map(max, sides))
        heights = ([100 * (high - value) / (high - low) if high > low else 50 for value in side] for side in sides)
        places = [self.across(difference, visit) for visit in visits]
        return [" ".join(f"{x:.2f},{y:.2f}" for x, y in zip(places, side, strict=True)) for side in heights]

    def across(self, difference: Difference, visit: int) -> float:
        first, last = difference.series[0][0], difference.series[-1][0]
        return 100 * (visit - first) / (last - first)

    def _lines(self, difference: Difference) -> Iterator[str]:
        yield self.title(difference)
        for side, shown in (("base", difference.base), ("head", difference.head)):
            if shown is not None:
                yield f"  {side}{difference.part or ''}: {shown}"
        yield from (f"  {remark}" for remark in self.remarks(difference))

    def _masked(self, finding: _F) -> _F:
        texts = {name: self._secrets.mask(value) for name, value in asdict(finding).items() if isinstance(value, str)}
        if isinstance(finding, Difference) and finding.base != finding.head and texts.get("base") == texts.get("head"):
            texts["summary"] += "; it differs in a secret"
        return replace(finding, **{**texts, "kind": finding.kind, "target": finding.target})


def culprits_of(differences: Sequence[Difference]) -> list[VersionChange]:
    return list(dict.fromkeys(change for each in differences for change in each.culprits))


def caused_by(differences: Sequence[Difference]) -> str:
    """A sentence, or nothing if no culprit is known."""
    culprits = culprits_of(differences)
    tied = {change for each in differences for change in each.tied}.difference(culprits)
    helpers = f", with {count(len(tied), 'more pin')} tied by metadata" if tied else ""
    return f"Caused by {listing([*map(str, culprits)], 3)}{helpers}." if culprits else ""


def _named(finding: Finding) -> str:
    if finding.expression:
        return f"{finding.place} `{finding.expression}`"
    return finding.place if isinstance(finding, Difference) else f"{finding.check or finding.place}: {finding.kind}"


def _shortened(items: Sequence[Sequence[str]]) -> list[str]:
    more = [f"and {len(items) - _MOST_LISTED:,} more, on the page"] if items[_MOST_LISTED:] else []
    return [*(line for item in items[:_MOST_LISTED] for line in item), *more]


def _compared(comparison: Comparison) -> Iterator[str]:
    target, findings = comparison.target, comparison.findings
    nouns = {"value": "value", "output": "printed line"}
    if counts := [count(found.compared, nouns[kind]) for kind, found in findings.items() if kind in nouns]:
        runs = f"{len(comparison.base.traces)} traced runs of the base and {len(comparison.head.traces)} of the head"
        yield f"{target}: {' and '.join(counts)}, in {runs}, to a tolerance of {comparison.tolerance.relative:g}."
    for each in (each for each in comparison.measurements if not each.test):
        yield f"{target}: {each.resource} of the base {each.shown(each.base)}; of the head {each.shown(each.head)}."
