"""Generalised advantage estimation (Schulman et al., 2016), summed forwards as it is defined."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Rollout(NamedTuple):
    """Arrays of shape (environments, steps). At an episode's end, `next_value` is that of its last state."""

    reward: np.ndarray
    value: np.ndarray
    next_value: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


def errors(rollout: Rollout, gamma: float) -> np.ndarray:
    """Each step's temporal-difference error."""
    # After termination the next state is worth 0. Truncation also ends the sum, but the last state keeps its value.
    future = np.where(rollout.terminated, 0.0, rollout.next_value.astype(np.float64))
    return rollout.reward + gamma * future - rollout.value


def estimates(rollout: Rollout, gamma: float, lmbda: float) -> dict[str, np.ndarray]:
    delta = errors(rollout, gamma)
    ended = rollout.terminated | rollout.truncated
    advantage = np.zeros(delta.shape)
    for env, start in np.ndindex(*delta.shape):
        for step in range(start, delta.shape[1]):
            advantage[env, start] += (gamma * lmbda) ** (step - start) * delta[env, step]
            if ended[env, step]:
                break
    return {"advantage": advantage, "return": advantage + rollout.value}
