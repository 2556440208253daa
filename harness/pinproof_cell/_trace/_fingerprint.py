"""Sums up a value in a few small parts that can be compared across runs.

Looking must not change the program. So an object is known by its type alone, and read through the methods of the
built-in, NumPy, torch or pandas class that it derives from. No iterator is advanced, and no reference is kept.
"""

from __future__ import annotations

import collections
import contextlib
import datetime
import functools
import itertools
import math
import operator
import re
import sys
import types
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Callable, NamedTuple

_MOST_PARTS, _MOST_ITEMS, _DEEPEST = 40, 12, 4
_SHOWN_ITEMS, _SHOWN_TEXT = 6, 200
_LONGEST_TEXT = 20_000
_DECIMAL = re.compile(r"-?\d{1,30}\.\d+(?:e[-+]?\d\d?)?")
_SCALARS = (type(None), bool, int, float, complex, str, bytes)
# Libraries move between these NumPy scalars and Python's own, which hold the same values.
_SAME_AS_BUILT_IN = {"float64": "float", "int64": "int", "complex128": "complex"}
_PRINTABLE = {"decimal.Decimal", "fractions.Fraction", "uuid.UUID", "pathlib.PosixPath", "builtins.range"}
_WRAPPERS = (("collections", "UserDict", "data"), ("tensordict", "TensorDict", "_tensordict"))
_TIMES = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)


class Part(NamedTuple):
    # The type, with its dtype and shape.
    label: str
    # A checksum of all that rounding cannot change.
    exact: int
    shown: str
    # A scalar has itself here, and a text its decimals. An array has its root mean square, its mean, a weighted sum
    # and a few elements.
    numbers: Sequence[float] = ()


_OPAQUE = Part("object", 0, "")


class Fingerprinter:
    def __init__(self, clean: Callable[[str], str], elements: int) -> None:
        """Of a larger array, only `elements` evenly spread ones are read."""
        self._clean, self._elements = clean, elements

    def parts(self, value: object, with_attributes: bool = False) -> dict[str, Part]:
        """Each part is named by the way to it, such as `[1]['reward']`. An object that cannot be read has none."""
        found = dict(itertools.islice(self._walk(value, "", _DEEPEST), _MOST_PARTS))
        if found.get("") is _OPAQUE:
            return dict(itertools.islice(self._attributes(value), _MOST_ITEMS)) if with_attributes else {}
        return found

    def _attributes(self, value: object) -> Iterator[tuple[str, Part]]:
        """The public arrays of an object, which is where a method such as `fit` leaves its result."""
        if not issubclass(type(value), (type, types.ModuleType)):
            with contextlib.suppress(AttributeError):
                for name, each in list(object.__getattribute__(value, "__dict__").items()):
                    if not name.startswith("_") and (part := self._array(each)):
                        yield f".{name}", part

    def _walk(self, value: Any, path: str, depth: int) -> Iterator[tuple[str, Part]]:
        kind = type(value)
        if part := self._scalar(value) or self._array(value):
            yield path, part
        elif not depth or value is sys.modules:
            yield path, _OPAQUE
        elif issubclass(kind, dict):
            yield from self._mapping(value, path, depth)
        elif (wrapped := _wrapped_dict(value)) is not None:
            yield from self._mapping(wrapped, path, depth)
        elif base := next((each for each in (list, tuple, collections.deque) if issubclass(kind, each)), None):
            yield from self._sequence(value, base, path, depth)
        elif kind in (set, frozenset):
            items = sorted(map(self._token, value)) if len(value) <= self._elements else []
            yield path, self._summary(f"set of {len(value)}", items, str)
        elif _is_a(value, "pandas", "DataFrame"):
            yield from self._frame(value, path)
        elif _is_a(value, "pandas", "Series"):
            yield path, self._column(value)
            yield f"{path}.index", self._column(value.index)
        else:
            yield path, self._column(value) if _is_a(value, "pandas", "Index") else _OPAQUE

    def _mapping(self, value: Any, path: str, depth: int) -> Iterator[tuple[str, Part]]:
        # Private keys are left out, since the dictionary may be the attributes of a library's object.
        first = itertools.islice(dict.items(value), self._elements)
        items = {self._token(key): item for key, item in first if not (type(key) is str and key.startswith("_"))}
        keys = sorted(items)
        yield path, self._summary("dict with the keys", keys, str)
        nested = [key for key in keys if type(items[key]) not in _SCALARS]
        if len(keys) > _MOST_PARTS // 2:
            yield f"{path}.values()", self._summary("values", [items[key] for key in keys])
            keys = nested[:_MOST_ITEMS]
        for key in keys:
            yield from self._walk(items[key], f"{path}[{key[:_SHOWN_TEXT]}]", depth - 1)

    def _sequence(self, value: Any, base: Any, path: str, depth: int) -> Iterator[tuple[str, Part]]:
        size = base.__len__(value)
        label = f"sequence of {size}"
        if size <= _MOST_ITEMS:
            yield path, Part(label, 0, "")
            positions = range(size)
        else:
            items = [base.__getitem__(value, position) for position in range(0, size, self._stride(size))]
            items = [item.item() if _is_a(item, "numpy", "number") else item for item in items]
            yield path, self._summary(label, items)
            # A list that grows has its news at the end.
            positions = range(0) if type(items[0]) in _SCALARS else range(0, size, size - 1)
        for position in positions:
            yield from self._walk(base.__getitem__(value, position), f"{path}[{position}]", depth - 1)

    def _frame(self, frame: Any, path: str) -> Iterator[tuple[str, Part]]:
        yield path, Part(f"DataFrame {frame.shape}", 0, "")
        yield f"{path}.columns", self._column(frame.columns)
        yield f"{path}.index", self._column(frame.index)
        # Columns are read one by one, because `values` would make an old pandas rearrange the frame's memory.
        for position in range(0, frame.shape[1], 1 + frame.shape[1] // (2 * _MOST_ITEMS)):
            yield f"{path}.iloc[:, {position}]", self._column(frame.iloc[:, position])

    def _column(self, column: Any) -> Part:
        sample = getattr(column, "iloc", column)[:: self._stride(len(column))]
        return self._summary(f"{column.dtype} ({len(column)},)", sample.tolist())

    def _array(self, value: Any) -> Part | None:
        if _is_a(value, "numpy", "ndarray"):
            plain = sys.modules["numpy"].ndarray
            array = plain.view(value, plain)
            return self._summary(f"{array.dtype} {array.shape}", array.flat[:: self._stride(array.size)].tolist())
        if _is_a(value, "torch", "Tensor"):
            torch = sys.modules["torch"]
            # A subclass may run code of its own, and torch.jit.trace would record these operations.
            if type(value) in (torch.Tensor, torch.nn.Parameter) and not torch.jit.is_tracing():
                tensor, stride = value.detach(), self._stride(value.numel())
                if tensor.is_contiguous() or stride == 1:
                    sample = tensor.reshape(-1)[::stride]
                else:
                    sample = tensor.take(torch.arange(0, tensor.numel(), stride, device=tensor.device))
                return self._summary(f"{tensor.dtype} {tuple(tensor.shape)}", sample.tolist())
        return None

    def _scalar(self, value: Any) -> Part | None:
        kind = type(value)
        label = kind.__name__
        if kind not in _SCALARS and _is_a(value, "numpy", "generic"):
            label, value = _SAME_AS_BUILT_IN.get(str(value.dtype), str(value.dtype)), value.item()
            kind = type(value)
        if kind is float and _is_moderate(value):
            return Part(label, 0, repr(value), [value])
        if kind is complex and _is_moderate(abs(value)):
            return Part(label, 0, repr(value), [abs(value), value.real, value.imag])
        if kind is str:
            text = self._clean(value[:_LONGEST_TEXT])
            decimals = list(map(float, _DECIMAL.findall(text)[:_MOST_PARTS]))
            return Part("str", _checksum(_DECIMAL.sub("#", text, _MOST_PARTS)), _cut(repr(text)), decimals)
        if kind is tuple or (token := self._token(value)) == _OPAQUE.label:
            return None
        return Part(label, _checksum(token), _cut(token), [value] if kind is int and abs(value) < 2**53 else [])

    def _token(self, value: Any) -> str:
        """The exact text of a simple value."""
        kind = type(value)
        if kind is str:
            return repr(self._clean(value[:_LONGEST_TEXT]))
        if kind in _SCALARS:
            return repr(value[:_LONGEST_TEXT] if kind is bytes else value)
        if kind is tuple and all(type(each) in (int, str) for each in value):
            return f"({', '.join(map(self._token, value))})"
        if base := next((each for each in _TIMES if issubclass(kind, each)), None):
            return str(getattr(base, "isoformat", base.__str__)(value))
        name = f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}"
        return self._clean(str(value)) if name in _PRINTABLE else _OPAQUE.label

    def _summary(self, label: str, items: list[Any], token: Callable[[Any], str] | None = None) -> Part:
        token, kinds = token or self._token, set(map(type, items))
        first = [f"{item:.7g}" if type(item) is float else token(item) for item in items[:_SHOWN_ITEMS]]
        shown = _cut(f"[{', '.join(first)}{', ...' if items[_SHOWN_ITEMS:] else ''}]")
        if kinds == {complex}:
            items, kinds = [half for item in items for half in (item.real, item.imag)], {float}
        if kinds == {float} and _is_moderate(math.hypot(*items)):
            exact, numbers = "", items
        elif kinds and kinds <= {int, bool} and _is_moderate(max(map(abs, items))):
            exact, numbers = repr(items), items
        else:
            numbers = [item for item in items if type(item) is float and _is_moderate(item)]
            exact = ",".join("" if type(item) is float and _is_moderate(item) else token(item) for item in items)
        if not numbers:
            return Part(label, _checksum(exact), shown)
        # The weights make the order count. Dividing by the root keeps the sum's rounding error near an element's.
        root, mean = math.sqrt(len(numbers)), sum(numbers) / len(numbers)
        weighted = sum(map(operator.mul, numbers, _weights(2 * self._elements))) / root
        spread = math.hypot(*numbers) / root
        shown += f" mean {mean:.7g}, rms {spread:.7g}" if items[_SHOWN_ITEMS:] else ""
        few = map(float, numbers[:: 1 + len(numbers) // _SHOWN_ITEMS])
        return Part(label, _checksum(exact), shown, [spread, mean, weighted, *few])

    def _stride(self, size: int) -> int:
        """A step that shares no factor with the size, so that a sample does not keep to one column."""
        least = max(1, -(-size // self._elements))
        return next(stride for stride in itertools.count(least) if math.gcd(stride, size) == 1 or not size)


def name_of(function: Any) -> str:
    """The module and name of something that is about to be called."""
    if type(function) is types.MethodType:
        function = function.__func__
    kind = type(function)
    if kind is types.BuiltinFunctionType and not function.__module__:
        return f"{type(function.__self__).__module__}.{function.__qualname__}"
    if _is_a(function, "numpy", "ufunc") or kind.__name__ == "_ArrayFunctionDispatcher":
        return f"numpy.{function.__name__}"
    if kind is types.BuiltinFunctionType:
        return f"{function.__module__}.{function.__name__}"
    named = function if kind is types.FunctionType or issubclass(kind, type) else kind
    return f"{named.__module__}.{named.__qualname__}"


def _wrapped_dict(value: object) -> dict[Any, Any] | None:
    """The items of a mapping that keeps them in an attribute, such as a tokenizer's batch or a TensorDict."""
    for module, name, attribute in _WRAPPERS:
        if _is_a(value, module, name):
            items = object.__getattribute__(value, "__dict__").get(attribute)
            return items if issubclass(type(items), dict) else None
    return None


def _is_a(value: object, module: str, name: str) -> bool:
    """`isinstance` would ask the object for its `__class__`, which wakes a lazy proxy."""
    base = getattr(sys.modules.get(module), name, None)
    return base in type(value).__mro__


def _is_moderate(number: float) -> bool:
    """Whether it is finite, and so far from overflowing that sums of such numbers are too."""
    return abs(number) < 1e290


@functools.cache
def _weights(count: int) -> list[float]:
    return [math.cos(position * position) for position in range(count)]


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_TEXT else f"{text[:_SHOWN_TEXT]}..."
