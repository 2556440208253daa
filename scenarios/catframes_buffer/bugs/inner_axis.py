# /// script
# dependencies = ["torch==2.16.0", "torchrl==0.15.0", "tensordict==0.15.7"]
# ///
"""CatFrames cannot rebuild stacks from stored steps unless it stacks along a frame's first axis."""

import torch
from tensordict import TensorDict
from torchrl.envs import CatFrames

after = {"done": torch.zeros(5, 1, dtype=torch.bool)}
steps = TensorDict({"frame": torch.rand(5, 3, 4), "next": after}, batch_size=[5], names=["time"])

stacked = CatFrames(N=2, dim=-1, in_keys=["frame"])(steps)
assert stacked["frame"].shape == (5, 3, 8)
