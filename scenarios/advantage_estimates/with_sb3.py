"""Advantages from stable-baselines3's PPO.

PPO handles truncation while it collects steps, not in its buffer, so the rollout is replayed as an environment.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from reference import Rollout
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv


class Playback(gymnasium.Env):
    """Plays one row of a rollout whatever the actions are. Each observation is its own value."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, rollout: Rollout, row: int) -> None:
        self.steps = list(zip(*(field[row] for field in rollout)))

    def reset(self, **_: Any) -> tuple[np.ndarray, dict]:
        # An episode that starts after the last step must not count. Its value is huge, so that any use of it shows.
        return np.float32([self.steps[0][1] if self.steps else 1000]), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward, _, next_value, terminated, truncated = self.steps.pop(0)
        return np.float32([next_value]), float(reward), bool(terminated), bool(truncated), {}


class KeepEstimates(BaseCallback):
    """Copies the estimates before training flattens the buffer."""

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        buffer = self.model.rollout_buffer
        self.estimates = {"advantage": buffer.advantages.T.copy(), "return": buffer.returns.T.copy()}


def estimates(rollout: Rollout, gamma: float, lmbda: float) -> dict[str, np.ndarray]:
    envs, steps = rollout.reward.shape
    model = PPO(
        "MlpPolicy",
        DummyVecEnv([partial(Playback, rollout, row) for row in range(envs)]),
        gamma=gamma,
        gae_lambda=lmbda,
        n_steps=steps,
        batch_size=envs * steps,
        n_epochs=1,
        normalize_advantage=False,
        policy_kwargs={"net_arch": []},
        device="cpu",
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    torch.nn.init.ones_(model.policy.value_net.weight)
    torch.nn.init.zeros_(model.policy.value_net.bias)

    kept = KeepEstimates()
    model.learn(envs * steps, callback=kept)
    return kept.estimates
