"""Comparisons against a reference. A disagreement raises `Mismatch`, which makes a check `wrong`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple


class Mismatch(AssertionError):
    """The workflow ran, and its values differ from the reference.

    The first line of the message goes into the signature, so it should say what differs and leave the
    values to the later lines.
    """


class _Allowance(NamedTuple):
    relative: float
    absolute: float


def assert_equal(actual: Any, expected: Any, what: str) -> None:
    """Require the same keys, lengths, shapes, dtypes and bits, through nested mappings and sequences."""
    __tracebackhide__ = True
    _compare(actual, expected, what, "", None)


def assert_close(actual: Any, expected: Any, what: str, *, rtol: float = 1e-5, atol: float = 1e-7) -> None:
    """Require the same structure and `|actual - expected| <= atol + rtol * |expected|`. NaN is never close."""
    __tracebackhide__ = True
    _compare(actual, expected, what, "", _Allowance(rtol, atol))


def _differs(what: str, path: str, aspect: str, actual: Any, expected: Any) -> Mismatch:
    return Mismatch(
        f"{what}: {aspect} not as in the reference\n"
        f"first difference at {path or 'the top level'}: got {actual!r}, expected {expected!r}"
    )


def _compare(actual: Any, expected: Any, what: str, path: str, tolerance: _Allowance | None) -> None:
    __tracebackhide__ = True
    if isinstance(expected, Mapping):
        if not hasattr(actual, "keys"):
            raise _differs(what, path, "type", type(actual).__name__, "a mapping")
        keys = list(actual.keys())
        if set(keys) != set(expected.keys()):
            raise _differs(what, path, "keys", sorted(keys, key=repr), sorted(expected.keys(), key=repr))
        for key, value in expected.items():
            _compare(actual[key], value, what, f"{path}[{key!r}]", tolerance)
    elif _is_array(actual) or _is_array(expected):
        _compare_arrays(actual, expected, what, path, tolerance)
    elif isinstance(expected, (list, tuple)):
        if not isinstance(actual, (list, tuple)):
            raise _differs(what, path, "type", type(actual).__name__, "a sequence")
        if len(actual) != len(expected):
            raise _differs(what, path, "length", len(actual), len(expected))
        for index, (got, wanted) in enumerate(zip(actual, expected)):
            _compare(got, wanted, what, f"{path}[{index}]", tolerance)
    elif not _same_scalar(actual, expected, tolerance):
        raise _differs(what, path, "values", actual, expected)


def _same_scalar(actual: Any, expected: Any, tolerance: _Allowance | None) -> bool:
    if tolerance and isinstance(actual, numbers.Real) and isinstance(expected, numbers.Real):
        got, wanted = float(actual), float(expected)
        if math.isinf(wanted):
            return got == wanted
        return abs(got - wanted) <= tolerance.absolute + tolerance.relative * abs(wanted)
    # Only a real True counts, because some objects answer == with a truthy value that does not mean "equal".
    return (actual == expected) is True or (actual != actual and expected != expected) is True


def _is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def as_array(value: Any) -> Any:
    """Convert an array, a list or a torch tensor on any device to a NumPy array."""
    import numpy as np

    if hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    return np.asarray(value)


def _compare_arrays(actual: Any, expected: Any, what: str, path: str, tolerance: _Allowance | None) -> None:
    __tracebackhide__ = True
    import numpy as np

    try:
        got = as_array(actual)
    except ValueError:
        raise _differs(what, path, "shape", "a ragged sequence", np.shape(expected)) from None
    wanted = as_array(expected)
    if got.shape != wanted.shape:
        raise _differs(what, path, "shape", got.shape, wanted.shape)
    # Dtypes and bits are compared only between two arrays, because a plain list or number has no dtype.
    bitwise = tolerance is None and _is_array(actual) and _is_array(expected) and wanted.dtype.kind in "biufc"
    if bitwise and got.dtype != wanted.dtype:
        raise _differs(what, path, "dtype", str(got.dtype), str(wanted.dtype))
    if tolerance:
        same = np.isclose(got, wanted, rtol=tolerance.relative, atol=tolerance.absolute)
    elif bitwise:
        # NumPy compares integers many times faster than raw bytes.
        bits = f"{'u' if got.dtype.itemsize <= 8 else 'V'}{got.dtype.itemsize}"
        same = got.view(bits) == wanted.view(bits)
    else:
        same = (got == wanted) | ((got != got) & (wanted != wanted))
    if not np.all(same):
        index = tuple(int(axis) for axis in np.unravel_index(np.argmin(same), got.shape))
        where = path + (str(list(index)) if index else "")
        raise _differs(what, where, "values", got.item(index), wanted.item(index))
