"""Rules that keep Renovate and Dependabot off the releases that fail."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from pinproof.base.phrases import listing
from pinproof.base.terminal import terminal_line
from pinproof.model.results import account, failures
from pinproof.report import escape
from pinproof.search.algorithms.specifiers import Combination
from pinproof.search.bounds.grid import MeasuredGrid, is_broken, is_clear


@dataclass(frozen=True)
class Exclusions:
    # For each package, the releases that failed in every combination that ran, and why.
    releases: Mapping[str, Mapping[str, str]]
    # Sentences on the failures that no rule covers.
    notes: list[str]


def exclusions(grid: MeasuredGrid) -> Exclusions:
    """Neither bot can make a rule depend on another package, so a release that passed anywhere stays allowed."""
    # A combination that skipped a check counts as passing here, because a skip is no reason to ban a release.
    passing = [point for point, results in grid.cells.items() if all(map(is_clear, results))]
    if not passing:
        return Exclusions({}, ["Nothing is excluded: no combination passed, so the fault need not be any release's."])
    failing = grid.points("fail")
    releases: dict[str, dict[str, str]] = {}
    for position, name in enumerate(grid.axes):
        for version in sorted({p[position] for p in failing} - {p[position] for p in passing}, key=Version):
            first = next(point for point in failing if point[position] == version)
            releases.setdefault(name, {})[version] = _reason(grid, first, name)
    left = [p for p in failing if not any(v in releases.get(n, ()) for n, v in zip(grid.axes, p, strict=True))]
    return Exclusions(releases, list(_conditional(grid, left)))


def _reason(grid: MeasuredGrid, point: Combination, name: str) -> str:
    result = next(filter(is_broken, grid.cells[point]))
    others = ", ".join(f"{other} {version}" for other, version in result.pins.items() if other != name)
    issue = failures(result)[0].issue
    said = f"{result.target}{others and f' with {others}'}: {escape.shorten(account(result), 300)}"
    return terminal_line(said + (f" ({issue.url})" if issue else ""))


def _conditional(grid: MeasuredGrid, points: list[Combination]) -> Iterator[str]:
    for condition in dict.fromkeys(point[:-1] for point in points):
        beside = " and ".join(f"{name} {version}" for name, version in zip(grid.axes, condition, strict=False))
        versions = listing([point[-1] for point in points if point[:-1] == condition], 12)
        yield f"A bot cannot express this conditional bound: with {beside}, avoid {grid.axes[-1]} {versions}."


def renovate(excluded: Exclusions) -> str:
    """One rule a package, since a later rule's allowedVersions would replace an earlier one's."""
    rules = [
        {
            "description": [f"{name} {version} fails {reason}" for version, reason in reasons.items()],
            "matchDatasources": ["pypi"],
            "matchPackageNames": [name],
            "allowedVersions": ",".join(f"!={version}" for version in reasons),
        }
        for name, reasons in excluded.releases.items()
    ]
    notes = {"description": excluded.notes} if excluded.notes else {}
    return json.dumps({**notes, "packageRules": rules}, indent=2) + "\n"


def dependabot(excluded: Exclusions, roots: Iterable[Path]) -> str:
    """One list item a release: items are alternatives, and commas within one would all have to hold."""
    # Under `pip`, Dependabot would edit pyproject.toml and leave uv.lock behind.
    ecosystem = "uv" if any((root / "uv.lock").exists() for root in roots) else "pip"
    lines = [f"# {note}" for note in excluded.notes]
    lines += ["version: 2", "updates:", f"  - package-ecosystem: {ecosystem}", '    directory: "/"']
    lines += ["    schedule:", "      interval: weekly", *(["    ignore:"] if excluded.releases else [])]
    for name, reasons in excluded.releases.items():
        lines += [f'      - dependency-name: "{name}"', "        versions:"]
        for version, reason in reasons.items():
            lines += [f"          # Fails {reason}", f'          - "=={version}"']
    return "\n".join(lines) + "\n"
