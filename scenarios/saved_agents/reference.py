"""What a saved agent must do, in NumPy. The writer saves the expected values as JSON, which any version reads."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]

# An observation of Pendulum is the cosine and the sine of its angle, and its speed.
OBSERVATIONS = np.array([[np.cos(angle), np.sin(angle), 2 * angle] for angle in np.linspace(-3, 3, 9)], np.float32)


def statistics(seen: np.ndarray) -> Arrays:
    return {"mean": seen.mean(axis=0, dtype=np.float64), "var": seen.var(axis=0, dtype=np.float64)}


def normalized(observations: np.ndarray, stats: Arrays) -> np.ndarray:
    return np.clip((observations - stats["mean"]) / np.sqrt(stats["var"] + 1e-8), -10, 10)


def actions(weights: Arrays, observations: np.ndarray) -> np.ndarray:
    """Return the mean action of a policy with one hidden layer, clipped to Pendulum's range of torque."""
    hidden = np.tanh(
        observations @ weights["mlp_extractor.policy_net.0.weight"].T + weights["mlp_extractor.policy_net.0.bias"]
    )
    return np.clip(hidden @ weights["action_net.weight"].T + weights["action_net.bias"], -2, 2)


def keep(path: Path, arrays: Arrays) -> None:
    path.write_text(json.dumps({name: [str(array.dtype), array.tolist()] for name, array in arrays.items()}))


def kept(path: Path) -> Arrays:
    return {name: np.array(values, dtype) for name, (dtype, values) in json.loads(path.read_text()).items()}
