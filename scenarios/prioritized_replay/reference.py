"""Proportional prioritized replay (Schaul et al., 2016), and how far a correct sampler can stray from it."""

from __future__ import annotations

import numpy as np

EPSILON = 1e-8
FALSE_ALARM = 1e-9


def probabilities(priorities: list[float], alpha: float) -> np.ndarray:
    mass = (np.array(priorities) + EPSILON) ** alpha
    return mass / mass.sum()


def weights(priorities: list[float], alpha: float, beta: float) -> np.ndarray:
    """Importance weights, scaled so that the largest in the buffer is 1."""
    weight = (len(priorities) * probabilities(priorities, alpha)) ** -beta
    return weight / weight.max()


def highest(priorities: list[float]) -> float:
    """The priority of a new item is the highest so far, and the first items came in at 1."""
    return max(1.0, *priorities)


def after_adding(priorities: list[float], capacity: int, added: list[float]) -> tuple[list[int], list[float]]:
    """Return a ring buffer's items, numbered in order of arrival, and their priorities, after adding more."""
    every_priority = priorities + added
    items = range(len(every_priority))
    return list(items[-capacity:]), every_priority[-capacity:]


def allowed_deviation(probability: np.ndarray, draws: int) -> np.ndarray:
    """Return how far each item's count may lie from `draws * probability`.

    By Bernstein's inequality and a union bound, the chance that a correct sampler exceeds this for any item
    is at most FALSE_ALARM. Unlike a chi-squared test, it holds for rare items too.
    """
    log_odds = np.log(2 * len(probability) / FALSE_ALARM)
    variance = draws * probability * (1 - probability)
    return log_odds / 3 + np.sqrt(log_odds**2 / 9 + 2 * log_odds * variance)
