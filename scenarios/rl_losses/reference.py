"""The losses of DQN, PPO and SAC as their papers give them, for linear networks without a bias."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np

# The Gaussian policy always draws this many standard deviations above its mean, so that SAC's losses are exact.
NOISE = 0.5
SCALE = 0.8


class Batch(NamedTuple):
    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_observation: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


def distance(error: np.ndarray, kind: str) -> np.ndarray:
    size = np.abs(error)
    return {"l1": size, "l2": size**2, "smooth_l1": np.where(size < 1, size**2 / 2, size - 0.5)}[kind]


def pick(values: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return values[np.arange(len(actions)), actions]


def one_step_return(batch: Batch, gamma: float, next_value: np.ndarray) -> np.ndarray:
    """A truncated episode could have gone on, so only termination drops the next state's value."""
    return batch.reward + gamma * np.where(batch.terminated, 0, next_value)


def dqn_errors(batch: Batch, online: np.ndarray, target: np.ndarray, gamma: float, double: bool) -> np.ndarray:
    best = (batch.next_observation @ (online if double else target).T).argmax(axis=1)
    next_value = pick(batch.next_observation @ target.T, best)
    return pick(batch.observation @ online.T, batch.action) - one_step_return(batch, gamma, next_value)


def log_probabilities(observation: np.ndarray, actor: np.ndarray) -> np.ndarray:
    logits = observation @ actor.T
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def ppo_objective(log_ratio: np.ndarray, advantage: np.ndarray, epsilon: float) -> float:
    ratio = np.exp(log_ratio)
    return -np.minimum(ratio * advantage, ratio.clip(1 - epsilon, 1 + epsilon) * advantage).mean()


def entropy(log_probability: np.ndarray) -> float:
    return -(np.exp(log_probability) * log_probability).sum(axis=1).mean()


def gaussian_draw(observation: np.ndarray, actor: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the actions and the log-probability that each of them has."""
    log_density = -(NOISE**2) / 2 - np.log(SCALE * np.sqrt(2 * np.pi))
    return observation @ actor.T + SCALE * NOISE, len(actor) * log_density


def q_values(observation: np.ndarray, action: np.ndarray, critics: np.ndarray) -> np.ndarray:
    """Return a row for each critic."""
    return critics[:, 0] @ np.hstack([observation, action]).T


def sac_actor_loss(batch: Batch, actor: np.ndarray, critics: np.ndarray, alpha: float) -> float:
    action, log_probability = gaussian_draw(batch.observation, actor)
    return (alpha * log_probability - q_values(batch.observation, action, critics).min(axis=0)).mean()


def sac_errors(
    batch: Batch,
    actor: np.ndarray,
    critics: np.ndarray,
    targets: np.ndarray,
    alpha: float,
    gamma: float,
    draw: Callable = gaussian_draw,
) -> np.ndarray:
    action, log_probability = draw(batch.next_observation, actor)
    next_value = q_values(batch.next_observation, action, targets).min(axis=0) - alpha * log_probability
    return q_values(batch.observation, batch.action, critics) - one_step_return(batch, gamma, next_value)


def sac_temperature_loss(batch: Batch, actor: np.ndarray, alpha: float, target_entropy: float) -> float:
    return -np.log(alpha) * (gaussian_draw(batch.observation, actor)[1] + target_entropy)
