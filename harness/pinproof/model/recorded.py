"""Compares the numbers that checks recorded."""

import itertools
import math
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pinproof.model.results import Recorded


def fold_values(attempts: Sequence[Sequence[Recorded]]) -> list[Recorded]:
    """The first attempt's values, each with the number of runs that recorded it and whether they agreed."""
    later: dict[tuple[str, str], list[Recorded]] = defaultdict(list)
    for value in itertools.chain(*attempts[1:]):
        later[value.check, value.name].append(value)
    folded = []
    for value in attempts[0]:
        others = later[value.check, value.name]
        agreed = value.repeatable and all(other.repeatable and agree(value, other) for other in others)
        folded.append(replace(value, runs=value.runs + sum(other.runs for other in others), repeatable=agreed))
    return folded


def agree(earlier: Recorded, later: Recorded) -> bool:
    if earlier.shape != later.shape or len(earlier.numbers) != len(later.numbers):
        return False
    rtol, atol = max(earlier.rtol, later.rtol), max(earlier.atol, later.atol)
    return earlier.numbers == later.numbers or all(
        same_number(a, b) or (math.isfinite(a) and abs(a - b) <= atol + rtol * abs(a))
        for a, b in number_pairs(earlier, later)
    )


def same_number(a: float, b: float) -> bool:
    return a == b or (math.isnan(a) and math.isnan(b))


def numbers_of(value: Recorded) -> tuple[float, ...]:
    return struct.unpack_from(f"<{len(value.numbers) // 8}d", value.numbers)


def number_pairs(one: Recorded, other: Recorded) -> Iterator[tuple[float, float]]:
    return zip(numbers_of(one), numbers_of(other), strict=False)
