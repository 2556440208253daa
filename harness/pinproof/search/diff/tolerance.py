"""Tells rounding from a change."""

from dataclasses import dataclass

from pinproof.base.errors import InputError
from pinproof_cell._trace._fingerprint import Part

# Half precision has three digits or fewer.
_HALF_PRECISION = 1e-2
# Numbers smaller than this are compared as if they were this large, since near zero all that is left may be rounding.
_SMALLEST_SCALE = 1e-3


@dataclass(frozen=True)
class Tolerance:
    relative: float

    def __post_init__(self) -> None:
        if not 0 <= self.relative < 1:
            raise InputError(f"--tolerance is {self.relative}. Give a fraction from 0 to below 1, such as 1e-3.")

    def allows(self, one: float, other: float) -> bool:
        return abs(one - other) <= self.relative * max(abs(one), abs(other), _SMALLEST_SCALE)

    def agree(self, one: Part, other: Part) -> bool:
        if not has_same_form(one, other):
            return False
        if one.label == "str" or not one.numbers:
            return all(map(self.allows, one.numbers, other.numbers))
        relative = max(self.relative, _HALF_PRECISION) if self.relative and "float16" in one.label else self.relative
        return gap(one, other) <= relative * max(abs(one.numbers[0]), abs(other.numbers[0]), _SMALLEST_SCALE)


def has_same_form(one: Part, other: Part) -> bool:
    """Whether two parts differ in floating-point numbers at most."""
    return (one.label, one.exact, len(one.numbers)) == (other.label, other.exact, len(other.numbers))


def gap(one: Part, other: Part) -> float:
    return max((abs(a - b) for a, b in zip(one.numbers, other.numbers, strict=False)), default=0)
