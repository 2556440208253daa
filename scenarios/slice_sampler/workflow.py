"""Writes numbered steps to a replay buffer, and reads the sampled batch back as windows of those numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
import reference
import torch
from reference import Window
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage, TensorDictReplayBuffer

from pinproof_cell import assert_equal, seed

# The two ways to tell a sampler where episodes end.
BOUNDARIES = {"episode_ids": {"traj_key": "episode"}, "done_flags": {"end_key": ("next", "done")}}


def stream(lengths: list[int], first_step: int = 0) -> TensorDict:
    """Return the steps of these episodes. The last episode is still running, so it has no done flag."""
    episode = torch.tensor(reference.episode_of_each_step(lengths))
    done = torch.cat([episode[1:] != episode[:-1], torch.tensor([False])]).unsqueeze(-1)
    flags = {"done": done, "terminated": done.clone(), "truncated": torch.zeros_like(done)}
    steps = first_step + torch.arange(len(episode))
    return TensorDict({"step": steps, "episode": episode, "next": flags}, [len(episode)])


def filled(sampler: Any, steps: TensorDict, capacity: int, chunk: int) -> TensorDictReplayBuffer:
    """Write `chunk` steps at a time. If `steps` has a row for each environment, each row gets `capacity` slots."""
    rows = {"ndim": 2} if steps.ndim == 2 else {}
    buffer = TensorDictReplayBuffer(
        storage=LazyTensorStorage(capacity * steps.shape[:-1].numel(), **rows), sampler=sampler
    )
    for start in range(0, steps.shape[-1], chunk):
        buffer.extend(steps[..., start : start + chunk].clone())
    torch.manual_seed(seed())
    np.random.seed(seed() % 2**32)
    return buffer


def sample(buffer: TensorDictReplayBuffer, batch_size: int) -> list[Window]:
    """The sampler marks the last step of each slice as truncated."""
    batch = buffer.sample(batch_size)
    steps, ends = batch["step"].tolist(), (batch["next", "truncated"].flatten().nonzero().flatten() + 1).tolist()
    assert_equal(ends[-1:], [len(steps)], "the mark of the last slice's end")
    return [tuple(steps[start:end]) for start, end in zip([0, *ends], ends)]
