"""Builds torchrl's recurrent modules, and converts their states to and from the reference's layout."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torchrl.modules
from reference import Weights
from tensordict import TensorDict

from pinproof_cell import installed

FEATURES, UNITS = 2, 3
STATE_KEYS = {"lstm": ["recurrent_state_h", "recurrent_state_c"], "gru": ["recurrent_state"]}


def recurrent_module(kind: str, layers: int, python_based: bool = False) -> tuple[Any, Weights]:
    make = {"lstm": torchrl.modules.LSTMModule, "gru": torchrl.modules.GRUModule}[kind]
    module = make(FEATURES, UNITS, layers, python_based=python_based, in_key="observation", out_key="output")
    return module, {name: value.detach().double().numpy() for name, value in getattr(module, kind).named_parameters()}


def over_time(module: Any, data: TensorDict) -> TensorDict:
    """Run the module over the last dimension of the data in one call, as training does."""
    with torch.no_grad():
        if installed("torchrl<0.7"):
            return module.set_recurrent_mode(True)(data)
        with torchrl.modules.set_recurrent_mode(True):
            return module(data)


def batch(kind: str, observations: np.ndarray, is_first: np.ndarray, states: np.ndarray) -> TensorDict:
    entries = {"observation": observations, **dict(zip(STATE_KEYS[kind], np.moveaxis(states, -3, 0)))}
    tensors = {key: torch.tensor(value, dtype=torch.float32) for key, value in entries.items()}
    return TensorDict({**tensors, "is_init": torch.tensor(is_first[..., None])}, is_first.shape)


def next_states(kind: str, data: TensorDict) -> np.ndarray:
    return np.stack([data["next", key].detach().numpy() for key in STATE_KEYS[kind]], axis=-3)
