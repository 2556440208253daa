"""A walk along a line, an expert who heads for the origin, and the demonstrations that follow from them."""

from __future__ import annotations

from typing import Callable

import numpy as np

LEFT, STAY, RIGHT = range(3)


def expert(observation: np.ndarray) -> int:
    """An observation holds the position and the time."""
    return STAY - int(np.sign(observation[0]))


def move(observation: np.ndarray, action: int) -> tuple[np.ndarray, float]:
    """Return the next observation and the reward."""
    position, time = observation
    return np.array([position + action - STAY, time + 1], np.float32), -abs(float(position))


def demonstration(start: int, horizon: int, driver: Callable[[np.ndarray], int] = expert) -> dict[str, list]:
    """The driver decides where the walk goes, but each step is labelled with the expert's action."""
    observations, rewards = [np.array([start, 0], np.float32)], []
    for _ in range(horizon):
        observation, reward = move(observations[-1], driver(observations[-1]))
        observations.append(observation)
        rewards.append(reward)
    return {"obs": np.array(observations).tolist(), "acts": list(map(expert, observations[:-1])), "rews": rewards}


def transitions(demonstrations: list[dict[str, list]]) -> dict[str, list]:
    steps = [(each, time) for each in demonstrations for time in range(len(each["acts"]))]
    return {
        "obs": [each["obs"][time] for each, time in steps],
        "acts": [each["acts"][time] for each, time in steps],
        "next_obs": [each["obs"][time + 1] for each, time in steps],
        "dones": [time + 1 == len(each["acts"]) for each, time in steps],
    }
