"""A counting environment and its policy, and the torchrl names that changed between releases."""

from __future__ import annotations

import multiprocessing
import sys
from functools import partial
from typing import Any

import torch
import torchrl.collectors
from reference import Frame
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.data import Composite, Unbounded
from torchrl.envs import EnvBase, ParallelEnv, SerialEnv

from pinproof_cell import installed

# A spawned worker would spend seconds on importing torch again. On macOS, forking is not safe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
multiprocessing.set_start_method(START_METHOD, force=True)

if installed("torchrl>=0.11"):
    Collector, MultiSyncCollector = torchrl.collectors.Collector, torchrl.collectors.MultiSyncCollector
else:
    Collector, MultiSyncCollector = torchrl.collectors.SyncDataCollector, torchrl.collectors.MultiSyncDataCollector


class CountingEnv(EnvBase):
    def __init__(self, number: int, length: int) -> None:
        super().__init__()
        self.number, self.length, self.count = number, length, 0
        self.observation_spec = Composite(observation=Unbounded((2,)))
        self.action_spec = Unbounded((1,))
        self.reward_spec = Unbounded((1,))

    def _observe(self, **entries: torch.Tensor) -> TensorDict:
        done = torch.tensor([self.count == self.length])
        observation = torch.tensor([self.number, self.count], dtype=torch.float32)
        return TensorDict({"observation": observation, "done": done, "terminated": done.clone(), **entries}, [])

    def _reset(self, data: TensorDict | None) -> TensorDict:
        self.count = 0
        return self._observe()

    def _step(self, data: TensorDict) -> TensorDict:
        self.count += 1
        return self._observe(reward=data["action"] + self.number)

    def _set_seed(self, seed: int | None) -> None:
        """The environment draws nothing at random."""


def makers(lengths: list[int]) -> list:
    return [partial(CountingEnv, number, length) for number, length in enumerate(lengths)]


def batched_env(kind: str, lengths: list[int]) -> EnvBase:
    if kind == "serial":
        return SerialEnv(len(lengths), makers(lengths))
    return ParallelEnv(len(lengths), makers(lengths), mp_start_method=START_METHOD)


def policy(gain: float) -> TensorDictModule:
    module = TensorDictModule(torch.nn.Linear(2, 1, bias=False), ["observation"], ["action"])
    set_gain(module, gain)
    # Old releases count on the weights being shared, which spawning a worker sees to and forking one does not.
    return module if installed("torchrl>=0.11") else module.share_memory()


def set_gain(module: TensorDictModule, gain: float) -> None:
    module.module.weight.data.copy_(torch.tensor([[0, gain]]))


def frames(data: Any) -> list[Frame]:
    """Read the frames of one environment."""
    columns = [data["observation"], data["action"][:, 0], data["next", "reward"][:, 0], data["next", "observation"]]
    return list(map(Frame, *(column.tolist() for column in columns), data["next", "done"][:, 0].tolist()))
