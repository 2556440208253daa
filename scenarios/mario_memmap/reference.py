"""What a replay memory should do, in plain Python and NumPy."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

Step = dict[str, np.ndarray]


class RingBuffer:
    """Step number n goes to slot n modulo the capacity, replacing what was there."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.written = 0
        self.slots: dict[int, Step] = {}

    def __len__(self) -> int:
        return len(self.slots)

    def add(self, step: Step) -> None:
        self.slots[self.written % self.capacity] = {key: value.copy() for key, value in step.items()}
        self.written += 1

    def batch(self, slots: Iterable[int]) -> Step:
        return stack([self.slots[slot] for slot in slots])

    def contents(self) -> Step:
        return self.batch(range(len(self)))


def stack(steps: list[Step]) -> Step:
    return {key: np.stack([step[key] for step in steps]) for key in steps[0]}
