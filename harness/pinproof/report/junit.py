"""junit.xml: a suite for each cell and a test case for each check.

It is red exactly where `run` is. A known issue is skipped, as pytest reports an xfail: never a pass.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from pinproof.base.errors import Exit
from pinproof.model.axes import cell_name, place_of
from pinproof.model.results import Check, Drift, Result, checks_of, exit_code
from pinproof.report import escape, summary
from pinproof.report.marks import check_mark
from pinproof.report.view import View

_LONGEST_MESSAGE = 1000
_LONGEST_DETAIL = 10_000


@dataclass(frozen=True)
class _Case:
    name: str
    element: Literal["failure", "error", "skipped"] | None
    kind: str = ""
    message: str = ""
    detail: str = ""


def render(view: View) -> str:
    run = view.run
    suites: list[str] = []
    cases: list[_Case] = []

    def add(name: str, members: list[_Case], seconds: float = 0, facts: dict[str, str] | None = None) -> None:
        cases.extend(members)
        suites.append(_suite(name, members, seconds, facts or {}))

    for target in view.targets:
        for result in target.results:
            members = [_check(result, check) for check in checks_of(result)]
            add(cell_name(result), members, result.seconds, place_of(result))
    if run.drift:
        add("drift", [*map(_drift, run.drift)])
    if exit_code(run) == Exit.COULD_NOT_TELL and not any(case.element == "error" for case in cases):
        add("pinproof", [_Case("run", "error", "error", summary.gaps(run) or "No check ran.")])
    opening = _tag("testsuites", name="pinproof", **_totals(cases, "failure", "error"))
    return "\n".join(['<?xml version="1.0" encoding="utf-8"?>', f"{opening}>", *suites, "</testsuites>\n"])


def _check(result: Result, check: Check) -> _Case:
    mark = check_mark(check)
    if mark.key == "pass":
        return _Case(check.name, None)
    link = check.issue.url if check.issue else None
    message = ": ".join(filter(None, [mark.label, check.signature or check.reason]))
    detail = escape.shorten(check.detail or "", _LONGEST_DETAIL)
    return _Case(
        check.name,
        "failure" if mark.finding else "error" if mark.key == "error" else "skipped",
        check.outcome,
        escape.shorten(message, _LONGEST_MESSAGE),
        "\n\n".join(filter(None, [detail, link, f"Reproduce: {result.reproduce}"])),
    )


def _drift(record: Drift) -> _Case:
    name = f"{record.target}, {record.check}, {record.name}"
    element: Literal["failure", "skipped"] = "skipped" if record.expected else "failure"
    if record.expected and record.kind == "stable":
        return _Case(name, None)
    steps = "\n".join(map(summary.drift_step, record.steps))
    return _Case(name, element, record.kind, summary.drift_title(record), steps)


def _suite(name: str, cases: list[_Case], seconds: float, facts: dict[str, str]) -> str:
    totals = _totals(cases, "failure", "error", "skipped")
    lines = [f" {_tag('testsuite', name=name, **totals, time=f'{seconds:.3f}')}>"]
    if facts:
        properties = "".join(f"{_tag('property', name=key, value=value)}/>" for key, value in facts.items())
        lines.append(f"  <properties>{properties}</properties>")
    for case in cases:
        # Tools split a class name at its last dot, into package and class.
        opening = _tag("testcase", classname=name.replace(".", "_"), name=case.name)
        if case.element is None:
            lines.append(f"  {opening}/>")
        else:
            inner = _tag(case.element, type=case.kind, message=case.message)
            lines.append(f"  {opening}>{inner}>{escape.xml(case.detail)}</{case.element}></testcase>")
    return "\n".join([*lines, " </testsuite>"])


def _totals(cases: list[_Case], *elements: Literal["failure", "error", "skipped"]) -> dict[str, str]:
    seen = Counter(case.element for case in cases)
    attribute = {"failure": "failures", "error": "errors", "skipped": "skipped"}
    return {"tests": str(len(cases)), **{attribute[element]: str(seen[element]) for element in elements}}


def _tag(element: str, /, **attributes: str) -> str:
    return f"<{element}" + "".join(f' {key}="{escape.xml(value)}"' for key, value in attributes.items())
