"""Lets a check record numbers, which the host then compares across cells."""

from __future__ import annotations

import base64
import hashlib
import math
import numbers
import struct
from typing import Any, Callable

from pinproof_cell import _artifacts, _job

# The size is limited because every recorded number goes into results.json.
_MOST_NUMBERS = 100_000
# Each is called with the name of a value as it is recorded. That is how `diff` learns the line.
listeners: list[Callable[[str], None]] = []


def record(name: str, value: Any, *, rtol: float = 1e-5, atol: float = 1e-7) -> None:
    """Record a number or an array, to be compared with what this check records in the other cells."""
    __tracebackhide__ = True
    if not isinstance(name, str) or not name or not name.isprintable():
        raise TypeError(f"record: the name comes first, as a line of text; got {name!r}")
    if not (0 <= rtol < math.inf and 0 <= atol < math.inf):
        raise ValueError(f"record: rtol and atol of {name!r} must be finite and not negative")
    flat: list[float] = []
    shape = _flatten(value, flat, name)
    check = _job.running_check()
    if check is None and _job.current():
        raise RuntimeError(f"record: {name!r} is recorded outside any check. Call it in a check or its fixture")
    artifact = "value-" + hashlib.sha256(ascii((check, name)).encode()).hexdigest()
    if _artifacts.exists(artifact):
        raise ValueError(f"record: this check has already recorded {name!r}. Use another name, or record one array")
    packed = base64.b64encode(struct.pack(f"<{len(flat)}d", *flat)).decode()
    fields = {"check": check, "name": name, "shape": shape, "numbers": packed, "rtol": float(rtol), "atol": float(atol)}
    _artifacts.leave(artifact, fields)
    for listener in listeners:
        listener(name)


def _flatten(value: Any, flat: list[float], name: str) -> list[int]:
    """Append the numbers to `flat` and return their shape. This avoids NumPy, which a cell may not have."""
    __tracebackhide__ = True
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, numbers.Real):
        flat.append(float(value))
        if len(flat) > _MOST_NUMBERS:
            raise ValueError(f"record: {name!r} has over {_MOST_NUMBERS:,} numbers. Record a slice or a summary")
        return []
    if not isinstance(value, (list, tuple)):
        raise TypeError(f"record: {name!r} must be a real number or an array of them, not {type(value).__name__}")
    shapes = [_flatten(item, flat, name) for item in value]
    if any(shape != shapes[0] for shape in shapes):
        raise ValueError(f"record: the rows of {name!r} differ in length")
    return [len(value), *(shapes[0] if shapes else [])]
