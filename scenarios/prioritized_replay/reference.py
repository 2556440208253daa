"""Proportional prioritized replay (Schaul et al., 2016), and how far a right sampler can stray from it."""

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


def after_adding(priorities: list[float], capacity: int, count: int) -> tuple[list[int], list[float]]:
    """The items in a ring buffer, numbered as they came, and their priorities, after `count` more items.

    A new item gets the highest priority so far, and the first items came in at 1.
    """
    items = range(len(priorities) + count)
    every_priority = priorities + [max(1.0, *priorities)] * count
    return list(items[-capacity:]), every_priority[-capacity:]


def allowed_deviation(probability: np.ndarray, draws: int) -> np.ndarray:
    """How far each item's count may lie from `draws * probability`.

    By Bernstein's inequality and a union bound, the chance that a right sampler exceeds this for any item
    is at most FALSE_ALARM. Unlike a chi-squared test, it holds for rare items too.
    """
    log_odds = np.log(2 * len(probability) / FALSE_ALARM)
    variance = draws * probability * (1 - probability)
    return log_odds / 3 + np.sqrt(log_odds**2 / 9 + 2 * log_odds * variance)
