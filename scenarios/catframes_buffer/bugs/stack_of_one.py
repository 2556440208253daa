# /// script
# dependencies = ["torch==2.16.0", "torchrl==0.15.0", "tensordict==0.15.7"]
# ///
"""CatFrames cannot rebuild stacks from stored steps when N is 1, though an environment accepts that."""

import torch
from tensordict import TensorDict
from torchrl.envs import CatFrames

frames = torch.rand(6, 3, 4)
after = {"frame": frames[1:], "done": torch.zeros(5, 1, dtype=torch.bool)}
steps = TensorDict({"frame": frames[:-1], "next": after}, batch_size=[5], names=["time"])

# These are the keys that make_rb_transform_and_sampler gives a replay buffer. With the first alone, all is well.
stacked = CatFrames(N=1, dim=-2, in_keys=["frame", ("next", "frame")])(steps)
assert stacked["next", "frame"].shape == (5, 3, 4)
