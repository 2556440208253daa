"""Builds torchrl's loss modules around linear networks, and hides the names that changed between releases."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torchrl.data
from reference import NOISE, SCALE, Batch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import distributions, nn
from torchrl.modules import ProbabilisticActor, QValueActor, ValueOperator
from torchrl.objectives import ClipPPOLoss, DQNLoss, SACLoss

from pinproof_cell import installed

Bounded = torchrl.data.Bounded if installed("torchrl>=0.6") else torchrl.data.BoundedTensorSpec
COEFFICIENT = "coeff" if installed("torchrl>=0.10") else "coef"


def tensor(array: np.ndarray) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None)


def transitions(batch: Batch) -> TensorDict:
    flags = {"terminated": batch.terminated, "truncated": batch.truncated, "done": batch.terminated | batch.truncated}
    after = {name: tensor(column[:, None]) for name, column in {"reward": batch.reward, **flags}.items()}
    after["observation"] = tensor(batch.next_observation)
    before = {"observation": tensor(batch.observation), "action": tensor(batch.action)}
    return TensorDict({**before, "next": after}, [len(batch.reward)])


class Linear(nn.Linear):
    """A linear map of all its inputs side by side."""

    def __init__(self, weight: np.ndarray) -> None:
        super().__init__(weight.shape[1], weight.shape[0], bias=False)
        self.weight.data.copy_(tensor(weight))

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return super().forward(torch.cat(inputs, -1))


class FixedNoise(distributions.Independent):
    def __init__(self, loc: torch.Tensor) -> None:
        super().__init__(distributions.Normal(loc, SCALE), 1)

    def rsample(self, sample_shape: Any = ()) -> torch.Tensor:
        return self.mean + SCALE * NOISE


def overwrite(parameters: TensorDict, weight: np.ndarray) -> None:
    (leaf,) = parameters.values(include_nested=True, leaves_only=True)
    leaf.data.copy_(tensor(weight))


def actor(weight: np.ndarray, parameter: str, distribution: type, **options: Any) -> ProbabilisticActor:
    network = TensorDictModule(Linear(weight), ["observation"], [parameter])
    return ProbabilisticActor(network, [parameter], distribution_class=distribution, return_log_prob=True, **options)


def dqn(online: np.ndarray, target: np.ndarray, gamma: float, action_space: str, **options: Any) -> DQNLoss:
    network = QValueActor(Linear(online), in_keys=["observation"], action_space=action_space)
    loss = DQNLoss(network, action_space=action_space, delay_value=True, **options)
    loss.make_value_estimator(gamma=gamma)
    overwrite(loss.target_value_network_params, target)
    return loss


def ppo(policy: np.ndarray, critic: np.ndarray, entropy: float, value: float, **options: Any) -> ClipPPOLoss:
    options |= {f"entropy_{COEFFICIENT}": entropy, f"critic_{COEFFICIENT}": value}
    value_network = ValueOperator(Linear(critic), in_keys=["observation"])
    return ClipPPOLoss(actor(policy, "logits", distributions.Categorical), value_network, **options)


def sac(policy: np.ndarray, critics: np.ndarray, targets: np.ndarray, gamma: float, **options: Any) -> SACLoss:
    critic = ValueOperator(Linear(critics[0]), in_keys=["observation", "action"])
    loss = SACLoss(actor(policy, "loc", FixedNoise, spec=Bounded(-99, 99, (len(policy),))), critic, **options)
    loss.make_value_estimator(gamma=gamma)
    overwrite(loss.qvalue_network_params, critics)
    overwrite(loss.target_qvalue_network_params, targets)
    return loss
