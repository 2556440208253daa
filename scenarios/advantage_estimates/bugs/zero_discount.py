# /// script
# dependencies = ["torch==2.16.0", "torchrl==0.15.0", "tensordict==0.15.7"]
# ///
"""Vectorized GAE raises an IndexError when gamma or lambda is 0. The loop gives the one-step errors, as it should."""

import torch
from torchrl.objectives.value.functional import generalized_advantage_estimate, vec_generalized_advantage_estimate

ones, done = torch.ones(1, 3, 1), torch.zeros(1, 3, 1, dtype=torch.bool)
steps = {"state_value": ones, "next_state_value": ones, "reward": ones, "done": done}

expected, _ = generalized_advantage_estimate(gamma=0.9, lmbda=0.0, **steps)
advantage, _ = vec_generalized_advantage_estimate(gamma=0.9, lmbda=0.0, **steps)
torch.testing.assert_close(advantage, expected)
