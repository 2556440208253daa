"""Frame stacking with a deque, in plain Python and NumPy."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np

# An episode of k steps is a list of k + 1 raw frames, each a uint8 array of height x width x colour.
Episode = list[np.ndarray]


@dataclass(frozen=True)
class Stacking:
    n: int = 4
    axes: int = 4  # An image with 3 axes is colour x height x width; 4 adds an axis in front; 2 and 1 flatten it.
    dim: int = -4
    padding: str = "same"
    padding_value: float = 0.0


@dataclass(frozen=True)
class Step:
    """One step, with the `n` images that end at its frame and at its next frame."""

    position: int  # This counts from the start of the step's episode.
    frame: np.ndarray
    next_frame: np.ndarray
    window: list[np.ndarray]
    next_window: list[np.ndarray]


def to_image(frame: np.ndarray, stacking: Stacking) -> np.ndarray:
    image = frame.transpose(2, 0, 1).astype(np.float32) / 255
    shapes = {1: (-1,), 2: (len(image), -1), 3: image.shape, 4: (1, *image.shape)}
    return image.reshape(shapes[stacking.axes])


def steps_of(episodes: list[Episode], stacking: Stacking) -> list[Step]:
    steps = []
    for frames in episodes:
        first = to_image(frames[0], stacking)
        filler = first if stacking.padding == "same" else np.full_like(first, stacking.padding_value)
        window = deque([filler] * (stacking.n - 1) + [first], maxlen=stacking.n)
        for position, (frame, next_frame) in enumerate(zip(frames, frames[1:])):
            before = list(window)
            window.append(to_image(next_frame, stacking))
            steps.append(Step(position, frame, next_frame, before, list(window)))
    return steps


def stacks_of(step: Step, stacking: Stacking) -> dict[str, np.ndarray]:
    return {
        "current": np.concatenate(step.window, stacking.dim),
        "next": np.concatenate(step.next_window, stacking.dim),
    }


def rebuildable(steps: list[Step], stacking: Stacking, capacity: int) -> list[int]:
    """Return the steps whose `n` frames all lie in one episode and among the newest `capacity` steps."""
    oldest = max(0, len(steps) - capacity)
    earlier = stacking.n - 1
    return [number for number in range(oldest + earlier, len(steps)) if steps[number].position >= earlier]
