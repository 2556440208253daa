"""Holds the range of each known issue against the results of `pinproof run --profile ends` and of the baseline.

The first and the last release in a range must have shown the issue. The releases just outside it should have run too.
The cells that the baseline lacks are packed into reports/baseline/ends.json for `doctor`.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from pinproof.base.dependencies import names_of
from pinproof.base.requirements import satisfies
from pinproof.engine.session import open_session
from pinproof.model import results, sightings
from pinproof.model.results import Result
from pinproof.model.settings import Settings
from pinproof.plan import project
from pinproof.plan.issue_scope import within
from pinproof.plan.loading import load_targets
from pinproof.plan.manifest import KnownIssue
from pinproof.search.releases import releases
from pinproof_cell._names import names_check

BASELINE = project.built_in().reports / "baseline"
PYTHON = "3.11"


def standing(issue: KnownIssue, side: str, name: str, version: str, cells: Sequence[Result]) -> str:
    """What was seen with one release on the `when` or the `writer` side, while the issue's other conditions held."""
    by_id = {cell.id: cell for cell in cells}
    ranges = {"when": issue.when, "writer": issue.writer}
    ranges[side] = {**ranges[side], name: f"=={version}"}

    def versions(cell: Result | None) -> dict[str, str]:
        return {**cell.pins, **cell.packages, "python": cell.python} if cell else {}

    there = [
        cell
        for cell in cells
        if within(versions(cell), ranges["when"])
        and within(versions(by_id.get(cell.writer_id or "")), ranges["writer"])
        and issue.device in (None, "cpu" if cell.device == "cpu" else "cuda")
    ]
    checks = [check for cell in there for check in cell.checks if any(names_check(p, check.name) for p in issue.checks)]
    if any(re.search(issue.signature, check.signature or "") for check in checks):
        return "affected"
    if any(check.outcome == "pass" for check in checks) or (not checks and any(map(results.works, there))):
        return "free"
    return "cannot tell" if there else "not run"


def ends(listed: Sequence[str], wanted: str) -> Iterator[tuple[str, bool]]:
    """The first and the last release in a range and their neighbours outside it, each with whether it is inside."""
    inside = [number for number, version in enumerate(listed) if satisfies(version, wanted)]
    for number in dict.fromkeys([inside[0] - 1, inside[0], inside[-1], inside[-1] + 1]):
        if 0 <= number < len(listed):
            yield listed[number], number in inside


def main(folder: Path) -> int:
    run, baseline = results.load(folder), results.load(BASELINE).results
    targets = load_targets(sorted(project.built_in().scenario_folders()))
    faults = 0
    with open_session(Settings()) as session:
        pythons = [session.machine.python(PYTHON)]
        for target in targets:
            cells = [cell for cell in (*baseline, *run.results) if cell.target == target.name]
            for issue in target.manifest.known_issues:
                print(f"{target.name}: {issue.signature}")
                sides = [("when", *each) for each in issue.when.items()]
                for side, name, wanted in sides + [("writer", *each) for each in issue.writer.items()]:
                    if not wanted or name == "python":
                        continue
                    # A yanked release counts only if it ran, since nobody gets one without asking for it.
                    usual = {*releases(session.index, name, pythons=pythons), *(c.pins.get(name) for c in cells)}
                    listed = [v for v in releases(session.index, name, pythons=pythons, also=["yanked"]) if v in usual]
                    words = []
                    for version, is_inside in ends(listed, wanted):
                        seen = standing(issue, side, name, version, cells)
                        is_fault = is_inside != (seen == "affected")
                        faults += is_fault
                        words.append(f"{version} {seen}" + " (NOT AS DECLARED)" * is_fault)
                    print(f"  {'written by ' * (side == 'writer')}{name}{wanted}: {', '.join(words)}")
    known = {cell.id for cell in baseline}
    new = {cell.id for cell in run.results} - known
    # A reading needs its writer beside it.
    new |= {cell.writer_id for cell in run.results if cell.id in new and cell.writer_id}
    needed = {name for target in targets for name in names_of(target.manifest.dependencies)}
    needed |= {name for target in targets for issue in target.manifest.known_issues for name in issue.when}
    kept = [cell for cell in run.results if cell.id in new]
    (BASELINE / "ends.json").write_bytes(sightings.pack(kept, needed, {}, run.created))
    print(f"{faults} ends are not as declared.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
