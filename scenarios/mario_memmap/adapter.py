"""Moves steps between NumPy and torchrl, and hides how releases differ in what they hand back."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from reference import Step
from tensordict import TensorDict

# torchrl adds each row's slot to what it returns.
SLOT_KEY = "index"


def to_tensordict(step: Step, batch_size: list[int]) -> TensorDict:
    return TensorDict({key: torch.tensor(value) for key, value in step.items()}, batch_size=batch_size)


def to_arrays(batch: TensorDict) -> Step:
    return {key: _to_array(value) for key, value in batch.items() if key != SLOT_KEY}


def slots_of(batch: TensorDict) -> list[int]:
    return _to_array(batch[SLOT_KEY]).reshape(-1).tolist()


def files_of(key: str, folder: Path) -> list[Path]:
    """Return the files that store one key. Old releases keep them in a subfolder."""
    return sorted(folder.rglob(f"{key}.memmap"))


def _to_array(value: torch.Tensor) -> np.ndarray:
    # Before tensordict 0.3 a sample may hold MemmapTensors, which are not tensors.
    tensor = value if isinstance(value, torch.Tensor) else value.as_tensor()
    return tensor.numpy().copy()
