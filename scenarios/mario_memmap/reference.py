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


def grey(screen: np.ndarray) -> np.ndarray:
    """ITU-R 601 luma of a height x width x colour screen, from 0 to 1."""
    return screen @ np.array([0.299, 0.587, 0.114]) / 255


def shrink(image: np.ndarray, size: int) -> np.ndarray:
    """Antialiased bilinear resizing: each new pixel is a triangle-weighted mean of the old ones near it."""

    def weights(old_size: int) -> np.ndarray:
        scale = old_size / size
        distance = np.abs((np.arange(size)[:, None] + 0.5) * scale - (np.arange(old_size) + 0.5))
        triangle = np.maximum(0, 1 - distance / scale)
        return triangle / triangle.sum(axis=1, keepdims=True)

    return weights(image.shape[0]) @ image @ weights(image.shape[1]).T


def states_of(screens: list[np.ndarray], skip: int, size: int, depth: int) -> list[np.ndarray]:
    """Turn one life's screens into states: keep every `skip`-th, make it grey and small, and stack `depth` of them."""
    # The last screen of a life is always kept, even if it would have been skipped.
    seen = [*screens[:-1:skip], screens[-1]]
    frames = [shrink(grey(screen), size) for screen in seen]
    padded = [frames[0]] * (depth - 1) + frames
    return [np.stack(padded[start : start + depth]) for start in range(len(frames))]


def q_learning(
    batch: Step, q: np.ndarray, next_q: np.ndarray, next_target_q: np.ndarray, discount: float
) -> tuple[float, np.ndarray]:
    """Return Double DQN's Huber loss, and its gradient with respect to a bias on each action's Q-value."""
    losses, gradient = [], np.zeros(q.shape[1])
    for row in range(len(q)):
        action = batch["action"][row, 0]
        future = 0.0 if batch["done"][row, 0] else next_target_q[row, next_q[row].argmax()]
        error = float(q[row, action] - (batch["reward"][row, 0] + discount * future))
        losses.append(error**2 / 2 if abs(error) < 1 else abs(error) - 0.5)
        gradient[action] += np.clip(error, -1, 1) / len(q)
    return float(np.mean(losses)), gradient
