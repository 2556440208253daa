"""Work that several threads may ask for, done once."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from pinproof.base.errors import CouldNotTell, InputError

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V")


class KeyedLocks:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def __getitem__(self, key: Hashable) -> threading.Lock:
        with self._guard:
            return self._locks[key]


class Memo(Generic[_K, _V]):
    """Remembers refusals too, so that a thousand cells do not each wait out one dead index."""

    def __init__(self) -> None:
        self._locks = KeyedLocks()
        self._known: dict[_K, _V | CouldNotTell | InputError] = {}

    def get(self, key: _K, compute: Callable[[], _V]) -> _V:
        with self._locks[key]:
            if key not in self._known:
                try:
                    self._known[key] = compute()
                except (CouldNotTell, InputError) as problem:
                    self._known[key] = problem
            value = self._known[key]
        if isinstance(value, (CouldNotTell, InputError)):
            raise value
        return value

    def forget(self, key: _K) -> None:
        with self._locks[key]:
            self._known.pop(key, None)
