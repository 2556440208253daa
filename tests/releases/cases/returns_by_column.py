# /// script
# dependencies = ["torchrl", "torch==2.5.1", "numpy==1.26.4"]
# [tool.pinproof]
# preload = ["torch", "torch._dynamo"]
# ///
"""With several rewards a step, each is discounted on its own (pytorch/rl issue 2086)."""

import torch
from torchrl.objectives.value.functional import reward2go

GAMMA = 0.75
rewards = torch.arange(12.0).reshape(4, 3)
ends = torch.zeros(4, 3, dtype=torch.bool)
ends[-1] = True
expected = rewards.clone()
for step in (2, 1, 0):
    expected[step] += GAMMA * expected[step + 1]
assert torch.allclose(reward2go(rewards, ends, GAMMA), expected), "the columns' returns are mixed up"
