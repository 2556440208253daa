"""Scripted environments, a plain loop over them, and what the wrappers should make of that loop's steps."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

# The length of each episode and how it ends: "terminated" or "truncated". The episodes repeat.
Script = list[tuple[int, str]]

# Gymnasium's running statistics start from a mean of 0 and a variance of 1, which weigh as much as this many values.
PRIOR_WEIGHT = 1e-4
EPSILON = 1e-8


class Scripted:
    """An observation names the environment, the episode, the step and the action, so no two are alike."""

    def __init__(self, number: int, script: Script) -> None:
        self.number, self.script, self.episode, self.time = number, script, -1, 0

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.episode, self.time = self.episode + 1, 0
        return np.array([self.number, self.episode, 0, 0], np.float32), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.time += 1
        length, ending = self.script[self.episode % len(self.script)]
        ends = self.time == length
        observation = np.array([self.number, self.episode, self.time, action], np.float32)
        reward = self.time - self.number + int(action) / 4
        return observation, reward, ends and ending == "terminated", ends and ending == "truncated", {}


class Step(NamedTuple):
    """One environment's part of a vector step."""

    observation: np.ndarray
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    # The episode's last observation, where `observation` already belongs to the next episode.
    final_observation: np.ndarray | None = None
    # In the next-step mode, the step after an episode's end only resets the environment.
    only_resets: bool = False

    @property
    def ends(self) -> bool:
        return self.terminated or self.truncated


def step(env: Scripted, before: Step, action: int, mode: str) -> Step:
    if mode == "next_step" and before.ends:
        return Step(env.reset()[0], only_resets=True)
    observation, reward, terminated, truncated, _ = env.step(action)
    if mode != "next_step" and (terminated or truncated):
        return Step(env.reset()[0], reward, terminated, truncated, final_observation=observation)
    return Step(observation, reward, terminated, truncated)


def rollout(scripts: list[Script], actions: list[list[int]], mode: str) -> list[list[Step]]:
    """Return a row for the first reset, and one for each row of actions."""
    envs = [Scripted(number, script) for number, script in enumerate(scripts)]
    rows = [[Step(env.reset()[0], only_resets=True) for env in envs]]
    for row in actions:
        rows.append([step(env, before, action, mode) for env, before, action in zip(envs, rows[-1], row)])
    return rows


def episodes(rows: list[list[Step]]) -> list[list[tuple[float, int]]]:
    """Return the total reward and the length of each environment's finished episodes."""
    finished = []
    for steps in zip(*rows):
        finished.append([])
        rewards = []
        for each in steps:
            rewards += [] if each.only_resets else [each.reward]
            if each.ends:
                finished[-1].append((sum(rewards), len(rewards)))
                rewards = []
    return finished


def mean_and_deviation(values: list) -> tuple[np.ndarray, np.ndarray]:
    seen = np.array(values, np.float64)
    weight = len(seen) + PRIOR_WEIGHT
    mean = seen.sum(axis=0) / weight
    variance = (((seen - mean) ** 2).sum(axis=0) + PRIOR_WEIGHT * (1 + mean**2)) / weight
    return mean, np.sqrt(variance + EPSILON)


def normalized_observations(rows: list[list[Step]]) -> list[np.ndarray]:
    seen, normalized = [], []
    for row in rows:
        observations = [each.observation for each in row]
        seen += observations
        mean, deviation = mean_and_deviation(seen)
        normalized.append((observations - mean) / deviation)
    return normalized


def normalized_rewards(rows: list[list[Step]], gamma: float, start_afresh: bool) -> list[np.ndarray]:
    """Divide each reward by the deviation of all discounted sums so far.

    Unless `start_afresh` is set, a sum runs on into the next episode, as it does for a single environment.
    """
    sums = [0.0] * len(rows[0])
    seen, normalized = [], []
    for row in rows[1:]:
        for number, each in enumerate(row):
            if not each.only_resets:
                sums[number] = each.reward + (0 if each.terminated else gamma * sums[number])
                seen.append(sums[number])
            if each.ends and start_afresh:
                sums[number] = 0.0
        normalized.append(np.array([each.reward for each in row]) / mean_and_deviation(seen)[1])
    return normalized
