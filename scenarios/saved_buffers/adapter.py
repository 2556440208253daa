"""Moves steps between NumPy and TensorDicts."""

from __future__ import annotations

import numpy as np
import torch
from tensordict import TensorDict


def to_tensordict(steps: dict[str, np.ndarray]) -> TensorDict:
    flat = TensorDict({key: torch.tensor(value) for key, value in steps.items()}, [len(steps["action"])])
    return flat.unflatten_keys(".")


def to_arrays(rows: TensorDict) -> dict[str, np.ndarray]:
    leaves = {".".join((key,) if isinstance(key, str) else key): rows[key] for key in rows.keys(True, True)}
    return {key: leaf.numpy().copy() for key, leaf in leaves.items()}
