"""What training must do when it is saved and resumed: Adam and its schedules in NumPy, and a counting environment."""

from __future__ import annotations

import numpy as np


def remaining(step: int, saved_at: int, total: int) -> float:
    """The first run aims at `saved_at` steps. The resumed one counts on from there, and aims at `total`."""
    return 1 - step / (saved_at if step <= saved_at else total)


def learning_rate(progress_remaining: float) -> float:
    return 0.002 + 0.01 * progress_remaining


def exploration_rate(progress_remaining: float, final: float, fraction: float) -> float:
    return 1 + (final - 1) * min(1, (1 - progress_remaining) / fraction)


def adam(weights: np.ndarray, gradients: list[np.ndarray], rates: list[float], epsilon: float) -> np.ndarray:
    """Return the weights after all these steps of one optimizer that is never interrupted."""
    mean, square = 0.0, 0.0
    for count, (gradient, rate) in enumerate(zip(gradients, rates), start=1):
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        weights = weights - rate * mean / (1 - 0.9**count) / (np.sqrt(square / (1 - 0.999**count)) + epsilon)
    return weights


def successors(steps_of_each_run: list[int], horizon: int) -> set[tuple[int, int]]:
    """Return each observation with the one `horizon` steps later, or with the last one of its run.

    Run number `n` is one unfinished episode, whose observations count up from `100 * n`.
    """
    return {
        (100 * run + step, 100 * run + min(step + horizon, steps))
        for run, steps in enumerate(steps_of_each_run)
        for step in range(steps)
    }
