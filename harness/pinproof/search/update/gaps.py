"""The ways in which an update that made no check worse may still be unproven. Each prevents the verdict `safe`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pinproof.base.files import read_text
from pinproof.base.listing import source_files
from pinproof.judge.failures import name_of_test
from pinproof.model.check_names import is_test
from pinproof.model.results import Check, Result
from pinproof.plan.targets import Target
from pinproof.search.update.reach import Reach


@dataclass(frozen=True)
class NothingChangedRan:
    packages: Sequence[Reach]


@dataclass(frozen=True)
class NeededDidNotRun:
    reach: Reach


@dataclass(frozen=True)
class MostTestsIdle:
    """Most tests pass on neither side, so they could not have shown a regression."""

    python: str
    idle: int
    total: int
    # A check with the commonest reason.
    example: Check


Gap = NothingChangedRan | NeededDidNotRun | MostTestsIdle
# A target, with its results under the old pins and under the new.
Compared = tuple[Target, Result | None, Result]


def of_reach(reach: Sequence[Reach]) -> list[Gap]:
    if needed := [each for each in reach if each.standing == "needed"]:
        return [*map(NeededDidNotRun, needed)]
    unproven = [each for each in reach if each.standing in ("indirect", "unneeded")]
    return [NothingChangedRan(unproven)] if unproven and not any(each.is_reached for each in reach) else []


def of_tests(compared: Sequence[Compared]) -> Iterator[Gap]:
    """On each Python, the targets together are the suite. A test counts if it passes on any device."""
    for python in dict.fromkeys(new.python for _, _, new in compared):
        passed: set[tuple[str, str]] = set()
        idle: dict[tuple[str, str], tuple[Check, int]] = {}
        for target, old, new in (each for each in compared if each[2].python == python):
            # A script's or a command's own check only sums up the tests that it ran.
            has_tests = any(is_test(check.name) for check in new.checks)
            passed_before = {check.name for check in (old.checks if old else ()) if check.outcome == "pass"}
            for check in (check for check in new.checks if not (has_tests and check.name == target.kind)):
                key = target.name, name_of_test(check.name)
                if check.outcome == "pass" or check.name in passed_before:
                    passed.add(key)
                else:
                    idle[key] = check, 1 if is_test(check.name) else _tests_in(target.folder / check.name)
        reasons = Counter[str | None]()
        left = [each for key, each in idle.items() if key not in passed]
        for check, tests in left:
            reasons[check.signature or check.reason] += tests
        if reasons.total() > len(passed):
            example = max((check for check, _ in left), key=lambda check: reasons[check.signature or check.reason])
            yield MostTestsIdle(python, reasons.total(), reasons.total() + len(passed), example)


def _tests_in(path: Path) -> int:
    """A file or a folder that is skipped or cannot be imported is one check, however many tests it holds."""
    files = (file for file in source_files(path) if file.suffix == ".py" and file.is_file())
    return max(sum(len(re.findall(r"\bdef test", read_text(file, "replace"))) for file in files), 1)
