"""A TensorDict as a plain dict of NumPy arrays that share their first dimensions."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np


class Batch(NamedTuple):
    shape: tuple[int, ...]
    # A tuple is the key of a nested entry.
    entries: dict[Any, np.ndarray]


def numbered(shape: tuple[int, ...], first: int = 1) -> Batch:
    """No two values are equal. Two entries have one shape, so that swapping them would raise no error."""
    numbers = first + np.arange(np.prod(shape), dtype=np.float64).reshape(shape)
    pairs = np.stack([numbers + 0.5, numbers + 0.75], axis=-1)
    return Batch(
        tuple(shape), {"reward": np.array(numbers), "value": np.array(numbers + 0.25), ("next", "position"): pairs}
    )


def positions(batch: Batch) -> np.ndarray:
    return np.arange(np.prod(batch.shape, dtype=int)).reshape(batch.shape)


def rows(batch: Batch) -> dict[Any, np.ndarray]:
    """Return a copy of each entry, with its batch dimensions flattened into one."""
    return {key: entry.reshape(-1, *entry.shape[len(batch.shape) :]).copy() for key, entry in batch.entries.items()}


def take(batch: Batch, chosen: np.ndarray) -> Batch:
    """Rearrange every entry in the way that `chosen` rearranges `positions(batch)`."""
    return Batch(np.shape(chosen), {key: np.array(entry[chosen]) for key, entry in rows(batch).items()})


def assign(batch: Batch, index: Any, new: Batch) -> Batch:
    changed = rows(batch)
    for key, entry in changed.items():
        entry[positions(batch)[index]] = new.entries[key]
    return Batch(batch.shape, {key: entry.reshape(batch.entries[key].shape) for key, entry in changed.items()})


def split(batch: Batch, size: int, axis: int) -> list[Batch]:
    cuts = range(size, batch.shape[axis], size)
    return [take(batch, piece) for piece in np.split(positions(batch), cuts, axis)]


def apply(function: Callable[..., np.ndarray], *batches: Batch) -> Batch:
    """Call the function on the entries that have the same key."""
    keys = batches[0].entries
    return Batch(batches[0].shape, {key: function(*(batch.entries[key] for batch in batches)) for key in keys})
