"""Steps that every cell can compute for itself, so that a reader needs nothing but the files under test."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def steps(numbers: Sequence[int]) -> dict[str, np.ndarray]:
    """Make one row for each step number. A dot in a key stands for a level of nesting."""
    number = np.array(numbers, np.int64)[:, None]
    return {
        "observation": (number / 7 + np.arange(3)).astype(np.float32),
        "pixels": ((number * 31 + np.arange(6)) % 256).astype(np.uint8).reshape(-1, 2, 3),
        "action": number + 2**40,
        "next.reward": number / 3,
        "next.done": number % 3 == 0,
    }


def ring(capacity: int, added: int) -> list[int]:
    """Return the number of the step in each slot, after steps 0 to `added` - 1 were added."""
    slots = {number % capacity: number for number in range(added)}
    return [slots[slot] for slot in sorted(slots)]
