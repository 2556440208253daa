"""Hides how torchrl releases differ when a prioritized buffer is sampled."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from pinproof_cell import seed


def sample(buffer: Any, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Sample with a fixed seed, and return the items and their importance weights."""
    # The sampler draws from NumPy's global generator or from torch's, depending on the release and the device.
    np.random.seed(seed() % 2**32)
    torch.manual_seed(seed())
    items, info = buffer.sample(draws, return_info=True)
    weights = info["priority_weight"] if "priority_weight" in info else info["_weight"]
    return np.asarray(items), np.asarray(weights)
