"""From raw checks to what they mean: repeats folded together, known issues applied, a cell's outcome. Pure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pinproof.base.requirements import satisfies
from pinproof.model.results import FAILURES, WORST_FIRST, Check, Issue, Result, worst
from pinproof.plan.manifest import KnownIssue
from pinproof_cell._names import names_check


def applicable(
    issues: Sequence[KnownIssue],
    python: str,
    device: str,
    packages: Mapping[str, str],
    writer: Mapping[str, str] | None = None,
) -> list[KnownIssue]:
    """The known issues whose ranges cover a cell, and the versions of the `writer` whose files it reads."""
    kind = "cpu" if device == "cpu" else "cuda"
    versions = {**packages, "python": python}
    here = (issue for issue in issues if issue.device in (None, kind) and within(versions, issue.when))
    return [issue for issue in here if within(writer or {}, issue.writer)]


def within(versions: Mapping[str, str], ranges: Mapping[str, str]) -> bool:
    return all(name in versions and satisfies(versions[name], wanted) for name, wanted in ranges.items())


def fold_repeats(attempts: Sequence[Sequence[Check]]) -> list[Check]:
    """A check whose attempts disagree is flaky. An `error` is no evidence, so it disagrees with nothing."""
    if len(attempts) == 1:
        return list(attempts[0])
    by_name: dict[str, list[Check]] = {}
    for check in (check for attempt in attempts for check in attempt):
        by_name.setdefault(check.name, []).append(check)
    folded = []
    for checks in by_name.values():
        counts = Counter(check.outcome for check in checks)
        shown = min(checks, key=lambda check: WORST_FIRST.index(check.outcome))
        # A failure to import or to exit is listed only when it happens.
        came_and_went = len(checks) < len(attempts) and shown.outcome in FAILURES
        if came_and_went or len(counts.keys() - {"error"}) > 1:
            tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in WORST_FIRST if counts[outcome])
            shown = replace(shown, outcome="flaky", expected=False, reason=f"{tally} in {len(attempts)} runs")
        folded.append(replace(shown, repeats=dict(counts)))
    return folded


def apply_issues(
    checks: Sequence[Check], issues: Sequence[KnownIssue], *, whole: bool, left_out: Sequence[str] = ()
) -> list[Check]:
    """Strictly: a named check is expected only if it fails as the issue says.

    With the `whole` target run, an issue that names none of its checks, run or `left_out`, is a finding too.
    """
    judged = [_judged(check, [issue for issue in issues if _names(issue, check)]) for check in checks]
    if whole and any(check.outcome == "pass" for check in checks):
        names = [*(check.name for check in checks), *left_out]
        for issue in issues:
            if not any(names_check(pattern, name) for pattern in issue.checks for name in names):
                reason = f"a known issue says that this fails, and nothing of that name did: {issue.url}"
                judged.append(
                    Check(
                        name=issue.checks[0],
                        outcome="unsupported",
                        expected=False,
                        signature=None,
                        reason=reason,
                    )
                )
    return judged


def _names(issue: KnownIssue, check: Check) -> bool:
    return any(names_check(pattern, check.name) for pattern in issue.checks)


def _judged(check: Check, issues: Sequence[KnownIssue]) -> Check:
    if not issues or check.outcome in ("error", "unsupported", "flaky"):
        return check
    if check.outcome == "pass":
        return replace(
            check, expected=False, reason=f"it passes, but a known issue says that it fails: {issues[0].url}"
        )
    for issue in issues:
        if re.search(issue.signature, check.signature or ""):
            return replace(check, expected=True, issue=Issue(url=issue.url, note=issue.note))
    return replace(check, expected=False, reason=f"it fails in another way than its known issue: {issues[0].url}")


def with_checks(result: Result, checks: Sequence[Check]) -> Result:
    """A cell takes its worst outcome, and its signature from an unexpected check first."""
    ranked = sorted(checks, key=lambda check: (check.expected, WORST_FIRST.index(check.outcome)))
    outcome = worst(check.outcome for check in checks)
    telling = ranked[0] if not ranked[0].expected or outcome != "pass" else None
    return replace(
        result,
        checks=list(checks),
        outcome=outcome,
        expected=ranked[0].expected,
        signature=next((check.signature for check in ranked if check.signature), None),
        reason=telling and telling.reason,
    )


def with_rerun(first: Result, again: Result) -> Result:
    """A cell that was run once more for another purpose. A check that came out otherwise is flaky."""
    if not first.checks or not again.checks:
        return first
    kept = {check.name: check for check in first.checks}
    flaky = {check.name: check for check in fold_repeats([first.checks, again.checks]) if check.outcome == "flaky"}
    changed = {name: check for name, check in flaky.items() if name not in kept or kept[name].outcome != "flaky"}
    return with_checks(first, list((kept | changed).values())) if changed else first
