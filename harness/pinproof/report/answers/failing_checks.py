"""Checks that did not pass, as a search's answer lists them."""

from collections.abc import Iterable

from pinproof.base.phrases import listing
from pinproof.model.results import Check
from pinproof.report import escape


def lines_by_cause(listed: Iterable[tuple[str, Check]]) -> list[str]:
    """One line for each target and cause, since a single fault may fail hundreds of checks. A target may be empty."""
    groups: dict[tuple[str, str], dict[str, None]] = {}
    for target, check in listed:
        groups.setdefault((target, check.signature or check.reason or check.outcome), {})[check.name] = None
    return [
        f"{target} {listing(names, 2)}: {escape.shorten(why, 300)}".lstrip() for (target, why), names in groups.items()
    ]


def as_documents(listed: Iterable[tuple[str, Check]]) -> list[dict[str, object]]:
    return [{"target": target, "check": check.name, "signature": check.signature} for target, check in listed]
