"""Compares what two sides print. Lines are matched by their words, and each number in a line is compared on its own."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from pinproof.search.diff.journal import Journal
from pinproof.search.diff.model import Difference, Finding, Findings
from pinproof.search.diff.tolerance import Tolerance

_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?(?:e[-+]?[0-9]{1,2})?")
_LONGEST_LINE = 300

# The lines of one run, by what is left of them without their numbers.
_Lines = dict[str, list[str]]


def compare(
    base: Sequence[Journal],
    head: Sequence[Journal],
    checks: Collection[str],
    tolerance: Tolerance,
    is_cut_off: bool = False,
) -> Findings:
    """Runs that were cut off after a time are compared only as far as the shortest got."""
    findings = Findings()
    for check in sorted({check for run in (*base, *head) for check in run.output if check in checks}):
        end = min(run.output.get(check, "").count("\n") for run in (*base, *head)) if is_cut_off else None
        old, new = ([_lines(run.output.get(check, "").split("\n")[:end]) for run in side] for side in (base, head))
        changed: list[tuple[str, str | None, str | None]] = []
        for words in dict.fromkeys([*old[0], *new[0]]):
            sides = [[run.get(words, []) for run in side] for side in (old, new)]
            noisy = _noisy_positions(sides, tolerance)
            if noisy is None or noisy:
                findings.noisy.append(Finding(kind="output", check=check, expression=words[:_LONGEST_LINE]))
            if noisy is not None:
                findings.compared += len(sides[0][0])
                changed += [(words, *pair) for pair in _changes(sides[0][0], sides[1][0], noisy, tolerance)]
        findings.unlisted.update((check, words) for words, _, _ in changed)
        if changed:
            findings.differences[check, changed[0][0]] = _first(check, changed)
    return findings


def _lines(output: list[str]) -> _Lines:
    found = defaultdict(list)
    # A progress bar redraws its line as often as time allows, so only what stays on the screen counts.
    for line in (line.rstrip().rpartition("\r")[2] for line in output):
        # Tables pad their numbers, so the width of a run of spaces or dashes says nothing.
        if words := re.sub(r"([ =_-])\1+", r"\1", _NUMBER.sub("#", line)).strip():
            found[words].append(line)
    return found


def _noisy_positions(sides: list[list[list[str]]], tolerance: Tolerance) -> set[int] | None:
    """Which of a line's numbers vary between the runs of a side. None if the line itself comes and goes."""
    if any(len(run) != len(side[0]) for side in sides for run in side):
        return None
    pairs = (pair for side in sides for run in side[1:] for pair in zip(side[0], run, strict=True))
    return {position for one, other in pairs for position in _differing(one, other, tolerance)}


def _changes(
    old: list[str], new: list[str], noisy: set[int], tolerance: Tolerance
) -> Iterator[tuple[str | None, str | None]]:
    yield from ((a, b) for a, b in zip(old, new, strict=False) if _differing(a, b, tolerance) - noisy)
    yield from ((line, None) for line in old[len(new) :])
    yield from ((None, line) for line in new[len(old) :])


def _differing(one: str, other: str, tolerance: Tolerance) -> set[int]:
    pairs = zip(_NUMBER.findall(one), _NUMBER.findall(other), strict=False) if one != other else ()
    return {position for position, (a, b) in enumerate(pairs) if a != b and not _is_rounding(a, b, tolerance)}


def _is_rounding(one: str, other: str, tolerance: Tolerance) -> bool:
    """The smallest error can also tip the last digit that is printed. That is forgiven from three digits up."""
    if one.lstrip("-").isdigit() and other.lstrip("-").isdigit():
        return int(one) == int(other)
    digits = [int(text.replace(".", "")) for text in (one, other) if "e" not in text]
    has_same_places = len(digits) == 2 and len(one.partition(".")[2]) == len(other.partition(".")[2])
    is_tipped = has_same_places and abs(digits[0] - digits[1]) == 1 and abs(digits[0]) >= 100
    return tolerance.allows(float(one), float(other)) or (is_tipped and tolerance.relative > 0)


def _first(check: str, changed: list[tuple[str, str | None, str | None]]) -> Difference:
    _, base, head = changed[0]
    later = len(changed) - 1
    # A line that is gone and one that is new are most likely one line, reworded.
    if head is None and (head := next((new for _, old, new in changed if old is None), None)):
        later -= 1
    summary = "a line differs" if base and head else "a line is no longer printed" if base else "a new line is printed"
    base, head = (line and line[:_LONGEST_LINE] for line in (base, head))
    return Difference(kind="output", check=check, base=base, head=head, summary=summary, later=later)
