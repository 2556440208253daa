"""What one counting environment yields under a linear policy, stepped in a plain loop."""

from __future__ import annotations

from typing import NamedTuple


class Frame(NamedTuple):
    # An observation holds the environment's number and the steps since its last reset.
    observation: list[float]
    action: float
    reward: float
    next_observation: list[float]
    done: bool


def frames(number: int, length: int, gains: list[float]) -> list[Frame]:
    """Episodes last `length` steps. The policy multiplies the step count by a gain, one for each step."""
    result, count = [], 0
    for gain in gains:
        action = gain * count
        result.append(Frame([number, count], action, action + number, [number, count + 1], count + 1 == length))
        count = (count + 1) % length
    return result


def episodes(lengths: list[int], steps: int) -> list[tuple[int, int]]:
    """Name the episode of each frame, for one environment after another."""
    return [(number, step // length) for number, length in enumerate(lengths) for step in range(steps)]


def groups(labels: list) -> list[int]:
    """Replace each label by the position where it first appears. Two labellings that group alike then become equal."""
    return [labels.index(label) for label in labels]


def pieces(number: int, length: int, steps: int, batches: int) -> list[list[Frame]]:
    """Cut an environment's frames, under a gain of 1, wherever an episode or a batch of `steps` ends."""
    cut: dict[tuple[int, int], list[Frame]] = {}
    for step, frame in enumerate(frames(number, length, [1] * steps * batches)):
        cut.setdefault((step // length, step // steps), []).append(frame)
    return list(cut.values())
