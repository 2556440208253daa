# /// script
# dependencies = ["torchrl", "torch==2.7.1", "numpy==1.26.4"]
# [tool.pinproof]
# preload = ["torch", "torch._dynamo"]
# ///
"""Sampling by priority needs torchrl's compiled extension to load beside this torch (pytorch/rl issue 3508)."""

import torch
from torchrl.data import LazyTensorStorage, PrioritizedSampler, ReplayBuffer

memory = ReplayBuffer(storage=LazyTensorStorage(4), sampler=PrioritizedSampler(4, alpha=1.0, beta=1.0))
memory.extend(torch.tensor([10, 11, 12, 13]))
memory.update_priority(torch.arange(4), torch.tensor([1e-9, 1e-9, 1e9, 1e-9]))
assert memory.sample(5).tolist() == [12] * 5
