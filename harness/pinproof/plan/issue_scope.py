"""Which known issues apply to a set of versions."""

from collections.abc import Mapping, Sequence

from pinproof.base.requirements import satisfies
from pinproof.plan.manifest import KnownIssue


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
