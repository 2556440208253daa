"""Works out what known issues and earlier results say about a user's installed versions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from pinproof.base.dependencies import names_of
from pinproof.model.results import FAILURES, RAN, Result
from pinproof.plan.issue_scope import within
from pinproof.plan.manifest import KnownIssue
from pinproof.plan.targets import Target
from pinproof_cell._names import names_check

Versions = Mapping[str, str]


@dataclass(frozen=True)
class MatchedIssue:
    issue: KnownIssue
    # The signature from a result that shows the issue, or else the issue's own pattern.
    signature: str
    # The result nearest to the user's versions in which the issue's checks passed.
    nearest: Result | None


@dataclass(frozen=True)
class Diagnosis:
    target: Target
    # The user's versions of the packages that the target names. None where there is no exact one.
    versions: Mapping[str, str | None]
    findings: Sequence[MatchedIssue]
    # The results with exactly these versions. If there are none, the versions are untested.
    seen: Sequence[Result]

    @property
    def unexplained(self) -> list[str]:
        """Failures that were seen with these versions, and that no known issue accounts for."""
        failed = (c for result in self.seen for c in result.checks if c.outcome in FAILURES and not c.expected)
        return list(dict.fromkeys(check.signature or check.outcome for check in failed))


def diagnose(target: Target, versions: Versions, python: str, results: Sequence[Result]) -> Diagnosis | None:
    """Return None if the target tests packages that the user does not have."""
    own = [r for r in results if r.target == target.name and r.outcome in RAN]
    issues = [issue for issue in target.manifest.known_issues if _applies(issue, target, versions, python)]
    if not issues and not _concerns(target, versions):
        return None
    names = telling_names(target)
    mine = {name: Version(versions[name]) for name in names & versions.keys()}
    same = (r for r in own if {name: Version(v) for name, v in pins_of(r, target).items()} == mine)
    seen = [result for result in same if result.python == python and not result.writer]
    needed = set() if seen else names & names_of(target.manifest.dependencies)
    shown = {name: versions.get(name) for name in sorted({*mine, *needed})}
    findings = [MatchedIssue(i, _signature(i, own), _nearest(i, own, target, mine, python)) for i in issues]
    return Diagnosis(target, shown, findings, seen)


def telling_names(target: Target) -> set[str]:
    """The packages that a target varies or has known issues about; for one that has neither, those it needs."""
    manifest = target.manifest
    names = {name for row in manifest.matrix for name in row.pins}
    names |= {name for issue in manifest.known_issues for name in issue.when}
    return names - {"python"} or names_of(target.manifest.dependencies)


def pins_of(result: Result, target: Target) -> dict[str, str]:
    names = telling_names(target) & result.packages.keys()
    return {name: Version(result.packages[name]).public for name in sorted(names)}


def _concerns(target: Target, versions: Versions) -> bool:
    """Whether the user has every package that one of the target's matrix rows tests."""
    subjects = (set(row.pins) or names_of(target.manifest.dependencies) for row in target.manifest.matrix)
    return any(names and names <= versions.keys() for names in subjects)


def _applies(issue: KnownIssue, target: Target, versions: Versions, python: str) -> bool:
    # An issue about saved files may name only a common package, such as numpy, which says too little by itself.
    is_specific = bool(issue.when.keys() - {"python"}) and not issue.writer
    return within({**versions, "python": python}, issue.when) and (is_specific or _concerns(target, versions))


def _signature(issue: KnownIssue, results: Sequence[Result]) -> str:
    explained = (c for result in results for c in result.checks if c.issue and c.issue.url == issue.url)
    signatures = (c.signature for c in explained if c.signature and re.search(issue.signature, c.signature))
    return next(signatures, issue.signature)


def _cures(issue: KnownIssue, result: Result) -> bool:
    """Whether the issue's checks passed in this result, on the device and saved files that the issue is about."""
    on_device = issue.device in (None, "cpu" if result.device == "cpu" else "cuda")
    named = [[c for c in result.checks if names_check(pattern, c.name)] for pattern in issue.checks]
    covered = within({**result.packages, "python": result.python}, issue.when)
    on_its_files = within(result.writer or {}, issue.writer)
    passed = all(each and {c.outcome for c in each} == {"pass"} for each in named)
    return on_device and on_its_files and not covered and passed


def _nearest(
    issue: KnownIssue, results: Sequence[Result], target: Target, mine: Mapping[str, Version], python: str
) -> Result | None:
    """Of the results free of the issue, prefer the fewest changed packages, then the fewest steps, then upgrades."""
    ran = [(result, {name: Version(v) for name, v in pins_of(result, target).items()}) for result in results]
    known = {name: sorted({mine[name], *(pins[name] for _, pins in ran if name in pins)}) for name in mine}

    def distance(result: Result, pins: Mapping[str, Version]) -> tuple[int, bool, int, int]:
        moved = [name for name in pins if pins[name] != mine.get(name)]
        steps = [known[name].index(pins[name]) - known[name].index(mine[name]) for name in moved if name in mine]
        return len(moved) + (result.python != python), result.outcome != "pass", sum(map(abs, steps)), -sum(steps)

    cures = [pair for pair in ran if _cures(issue, pair[0])]
    return min(cures, key=lambda pair: distance(*pair))[0] if cures else None
