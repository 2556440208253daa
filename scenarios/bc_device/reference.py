"""The behaviour-cloning loss in NumPy, for a tanh network whose weights are given by name."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

Weights = dict[str, np.ndarray]
EPSILON = 1e-6  # stable-baselines3 adds this inside the square root and the logarithm of a squashed policy.


def expert(observations: np.ndarray, discrete: bool) -> np.ndarray:
    """Push a cart towards where its pole is falling."""
    lean = observations[:, 2] + 0.5 * observations[:, 3]
    return (lean > 0).astype(np.int64) if discrete else 0.5 * lean[:, None]


def forward(weights: Weights, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the last hidden layer, and the logits or mean actions."""
    hidden = observations.astype(np.float64)
    for name in weights:
        if name.startswith("mlp_extractor.policy_net.") and name.endswith(".weight"):
            hidden = np.tanh(hidden @ weights[name].T + weights[name.replace(".weight", ".bias")])
    return hidden, hidden @ weights["action_net.weight"].T + weights["action_net.bias"]


def categorical(weights: Weights, observations: np.ndarray, actions: np.ndarray) -> tuple[float, float]:
    """Return the mean log-probability of the actions, and the mean entropy."""
    _, logits = forward(weights, observations)
    log_p = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return log_p[np.arange(len(actions)), actions].mean(), -(np.exp(log_p) * log_p).sum(axis=1).mean()


def gaussian(weights: Weights, observations: np.ndarray, actions: np.ndarray) -> tuple[float, float]:
    _, mean = forward(weights, observations)
    variance = np.exp(2 * weights["log_std"])
    entropy = 0.5 * np.log(2 * np.pi * np.e * variance).sum()
    return _log_normal(actions, mean, variance).sum(axis=1).mean(), entropy


def squashed(weights: Weights, observations: np.ndarray, actions: np.ndarray) -> tuple[float, float]:
    """Score actions under state-dependent noise squashed by tanh. The entropy has no closed form, so it is left out."""
    hidden, mean = forward(weights, observations)
    variance = hidden**2 @ np.exp(2 * weights["log_std"]) + EPSILON
    log_p = _log_normal(np.arctanh(actions), mean, variance) - np.log(1 - actions**2 + EPSILON)
    return log_p.sum(axis=1).mean(), 0.0


def _log_normal(value: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return -0.5 * ((value - mean) ** 2 / variance + np.log(2 * np.pi * variance))


def loss(
    distribution: Callable[[Weights, np.ndarray, np.ndarray], tuple[float, float]],
    weights: Weights,
    observations: np.ndarray,
    actions: np.ndarray,
    ent_weight: float = 1e-3,
    l2_weight: float = 0.0,
) -> float:
    log_probability, entropy = distribution(weights, observations, actions)
    squares = sum((array**2).sum() for array in weights.values())
    return float(-log_probability - ent_weight * entropy + l2_weight * squares / 2)


def gradient(function: Callable[[Weights], float], weights: Weights, step: float = 1e-5) -> Weights:
    """Estimate the gradient by central differences, one weight at a time."""
    slopes = {name: np.zeros_like(array) for name, array in weights.items()}
    for name, array in weights.items():
        for index in np.ndindex(array.shape):
            nudge = np.zeros_like(array)
            nudge[index] = step
            rise = function({**weights, name: array + nudge}) - function({**weights, name: array - nudge})
            slopes[name][index] = rise / (2 * step)
    return slopes
