"""Converts between the reference's batches and TensorDicts."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from reference import Batch
from tensordict import LazyStackedTensorDict, TensorDict


def to_tensordict(batch: Batch, stack_dim: int | None = None) -> Any:
    """With a `stack_dim`, return a lazy stack, which keeps a TensorDict for each position along that dimension."""
    dense = TensorDict({key: torch.tensor(entry) for key, entry in batch.entries.items()}, batch.shape)
    if stack_dim is None:
        return dense
    return LazyStackedTensorDict(*(part.clone() for part in dense.unbind(stack_dim)), stack_dim=stack_dim)


def to_batch(data: Any) -> Batch:
    keys = data.keys(include_nested=True, leaves_only=True)
    return Batch(tuple(data.batch_size), {key: data.get(key).numpy() for key in keys})


def to_torch(index: tuple) -> tuple:
    return tuple(torch.tensor(part) if isinstance(part, np.ndarray) else part for part in index)
