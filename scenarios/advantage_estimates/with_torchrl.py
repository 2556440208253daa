"""Advantages from torchrl's `GAE` module."""

from __future__ import annotations

import torch
from reference import Rollout
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.objectives.value import GAE


def estimates(rollout: Rollout, gamma: float, lmbda: float, vectorized: bool) -> dict[str, torch.Tensor]:
    reward, value, next_value, terminated, truncated = (torch.tensor(field)[..., None] for field in rollout)
    after = {
        "observation": next_value,
        "reward": reward,
        "terminated": terminated,
        "truncated": truncated,
        "done": terminated | truncated,
    }
    data = TensorDict({"observation": value, "next": after}, batch_size=rollout.reward.shape)

    # Each observation is its own value, so that the rollout decides what the critic says.
    identity = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(identity.weight)
    critic = TensorDictModule(identity, in_keys=["observation"], out_keys=["state_value"])

    data = GAE(gamma=gamma, lmbda=lmbda, value_network=critic, vectorized=vectorized)(data)
    return {"advantage": data["advantage"].squeeze(-1), "return": data["value_target"].squeeze(-1)}
