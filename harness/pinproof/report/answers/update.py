"""The answers of `pinproof check` and `pinproof bump`, with the comment that a bot posts."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from pinproof.base.phrases import listing
from pinproof.judge import drift
from pinproof.judge.failures import cause_of
from pinproof.judge.update import Remark
from pinproof.model.results import SCHEMA, WHOLE_CELL, Result, Run
from pinproof.report import escape
from pinproof.report.answers.answer import Answer
from pinproof.search.algorithms.delta_debugging import VersionChange

COMMENT = "comment.md"
# These limits keep a comment far below GitHub's 65,536 characters.
_MOST_ITEMS, _LONGEST, _LONGEST_COMMAND = 12, 300, 8000
# Each package that is shown is an axis of the report's grid.
_MOST_AXES = 4


@dataclass(frozen=True)
class Bullet:
    text: str
    # A failure's message, which the comment shows as code.
    quoted: str = ""
    url: str | None = None
    # The names of checks, also shown as code so that they can be copied.
    checks: str = ""
    # How often it failed, or how a recorded value changed.
    counts: str = ""
    # The user's own files and lines at which it failed.
    places: str = ""
    culprit: str = ""

    def __str__(self) -> str:
        return self.written(str, str, str)

    def written(self, prose: Callable[[str], str], code: Callable[[str], str], link: Callable[[str], str]) -> str:
        text = prose(self.text) + (f" {code(self.checks)}" if self.checks else "")
        text += f" at {code(self.places)}" if self.places else ""
        text += f": {code(self.quoted)}" if self.quoted else ""
        text += f" ({prose(self.counts)})" if self.counts else ""
        text += f" (known issue: {link(self.url)})" if self.url else ""
        return text + (f". Caused by {prose(self.culprit)}." if self.culprit else "")


class Shell(str):
    """A command to copy. A comment shows it as code, and whole or not at all."""


def bullets(remarks: Sequence[Remark], culprit: Callable[[Remark], str] = lambda _: "") -> list[Bullet]:
    """One bullet for each cause, since a single failed import fails every check."""
    groups: dict[tuple[str, str, str | None, str], list[Remark]] = defaultdict(list)
    for each in remarks:
        cause = cause_of(each.failed) if each.failed and each.failed.signature == each.message else each.message
        groups[f"{each.result.target} ({each.setting})", cause, each.url, culprit(each)].append(each)
    return [
        Bullet(
            text,
            group[0].message if len({each.message for each in group}) == 1 else cause,
            url,
            checks=_few(each.check for each in group if each.check != WHOLE_CELL),
            counts=group[0].counts or group[0].values,
            places=_few(each.failed.frames[-1] for each in group if each.failed and each.failed.frames),
            culprit=blamed,
        )
        for (text, cause, url, blamed), group in groups.items()
    ]


def _few(names: Iterable[str]) -> str:
    return listing(list(dict.fromkeys(names)), 2)


def with_values(remark: Remark) -> str:
    return remark.message + (f" ({remark.values})" if remark.values else "")


def document(remark: Remark) -> dict[str, object]:
    result = remark.result
    return {
        "target": result.target,
        "python": result.python,
        "device": result.device,
        "check": None if remark.check == WHOLE_CELL else remark.check,
        "old_files": remark.files == "old",
        "outcome": remark.outcome,
        "signature": with_values(remark),
        "url": remark.url,
    }


def moves(changes: Sequence[VersionChange]) -> list[dict[str, str | None]]:
    return [{"package": change.package, "from": change.good, "to": change.bad} for change in changes]


def device_note(results: Sequence[Result]) -> list[str]:
    simulated = sorted({result.target for result in results if result.device == "simulated"})
    if not simulated:
        return []
    return [f"CUDA was simulated for {', '.join(simulated)}: on the CPU, checking only which device each tensor is on."]


def notes_of(results: Sequence[Result]) -> list[str]:
    """What the cells say of themselves, each sentence once."""
    return [*device_note(results), *dict.fromkeys(note for result in results for note in result.notes)]


def labelled_run(results: Sequence[Result], names: Collection[str], command: str, created: str) -> Run:
    """Give each result the pins that tell it from the others. `names` lists those packages, most important first."""
    shown = list(dict.fromkeys(names))[:_MOST_AXES]
    pins = {r.id: {**r.pins, **{name: r.packages[name] for name in shown if name in r.packages}} for r in results}

    def labelled(result: Result) -> Result:
        written_by = None if result.writer is None else pins.get(result.writer_id or "", result.writer)
        # No `run` command plans these cells, so the whole command has to reproduce them.
        return replace(result, pins=pins[result.id], writer=written_by, reproduce=command)

    listed = list(map(labelled, results))
    return Run(schema=SCHEMA, results=listed, created=created, drift=drift.compare(listed))


def with_comment(answer: Answer) -> Answer:
    return dataclasses.replace(answer, files={COMMENT: "\n".join(_comment(answer)) + "\n"})


def _comment(answer: Answer) -> Iterator[str]:
    yield f"### pinproof: {escape.markdown(escape.shorten(answer.headline, _LONGEST))}"
    for heading, listed in answer.sections.items():
        if listed:
            yield f"\n**{heading}**\n"
            yield from (f"- {_markdown(item)}" for item in listed[:_MOST_ITEMS])
            yield from [f"- and {len(listed) - _MOST_ITEMS:,} more"] * (len(listed) > _MOST_ITEMS)


def _markdown(line: object) -> str:
    if isinstance(line, Shell):
        return escape.markdown_code(line) if len(line) <= _LONGEST_COMMAND else "See the command in the job's output."
    return (line if isinstance(line, Bullet) else Bullet(str(line))).written(
        prose=lambda text: escape.markdown(escape.shorten(text, _LONGEST)),
        code=lambda text: escape.markdown_code(escape.shorten(text, _LONGEST)),
        link=escape.markdown_link,
    )
