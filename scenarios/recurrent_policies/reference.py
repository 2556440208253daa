"""An LSTM and a GRU in NumPy, stepped through one environment's observations. The weights have torch's names."""

from __future__ import annotations

import numpy as np

Weights = dict[str, np.ndarray]


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def lstm_cell(from_input: np.ndarray, from_hidden: np.ndarray, state: np.ndarray) -> list[np.ndarray]:
    keep_new, keep_old, candidate, show = np.split(from_input + from_hidden, 4)
    cell = sigmoid(keep_old) * state[1] + sigmoid(keep_new) * np.tanh(candidate)
    return [sigmoid(show) * np.tanh(cell), cell]


def gru_cell(from_input: np.ndarray, from_hidden: np.ndarray, state: np.ndarray) -> list[np.ndarray]:
    reset, keep, _ = np.split(sigmoid(from_input + from_hidden), 3)
    candidate = np.tanh(np.split(from_input, 3)[2] + reset * np.split(from_hidden, 3)[2])
    return [keep * state[0] + (1 - keep) * candidate]


def step(kind: str, weights: Weights, observation: np.ndarray, state: np.ndarray) -> np.ndarray:
    """A state's axes are its parts (hidden, and an LSTM's cell), the layers and the units."""
    below, layers = observation, []
    for layer in range(state.shape[1]):
        from_input = weights[f"weight_ih_l{layer}"] @ below + weights[f"bias_ih_l{layer}"]
        from_hidden = weights[f"weight_hh_l{layer}"] @ state[0, layer] + weights[f"bias_hh_l{layer}"]
        layers.append({"lstm": lstm_cell, "gru": gru_cell}[kind](from_input, from_hidden, state[:, layer]))
        below = layers[-1][0]
    return np.stack(layers, axis=1)


def states(
    kind: str, weights: Weights, observations: np.ndarray, is_first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the state before and after each step. An episode starts from zeros."""
    zeros = np.zeros((2 if kind == "lstm" else 1, len(weights) // 4, weights["weight_hh_l0"].shape[1]))
    before, after = [], [zeros]
    for observation, first in zip(observations, is_first):
        before.append(zeros if first else after[-1])
        after.append(step(kind, weights, observation, before[-1]))
    return np.array(before), np.array(after[1:])


def outputs(after: np.ndarray) -> np.ndarray:
    """The output is the hidden state of the top layer."""
    return after[..., 0, -1, :]
