"""The reference's walk as a vector environment, and imitation's DAgger trainer for it."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import reference
import torch
from imitation.algorithms import bc, dagger
from imitation.data import rollout, serialize
from imitation.util import logger
from stable_baselines3.common.vec_env import DummyVecEnv


class Walk(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-99, 99, (2,), np.float32)
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, start: int, horizon: int) -> None:
        self.start, self.horizon = start, horizon

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple:
        self.observation = np.array([self.start, 0], np.float32)
        return self.observation, {}

    def step(self, action: int) -> tuple:
        self.observation, reward = reference.move(self.observation, action)
        return self.observation, reward, bool(self.observation[1] == self.horizon), False, {}


def walks(starts: list[int], horizons: list[int]) -> DummyVecEnv:
    return DummyVecEnv([partial(Walk, start, horizon) for start, horizon in zip(starts, horizons)])


def demonstrate(envs: Any) -> list:
    """Let the expert play one episode in each environment."""

    def policy(observations: np.ndarray, state: Any, episode_starts: Any) -> tuple:
        return np.array([reference.expert(each) for each in observations]), state

    return rollout.generate_trajectories(policy, envs, rollout.make_min_episodes(1), np.random.default_rng(0))


def plain(trajectories: Any) -> list[dict[str, list]]:
    """Return trajectories in the reference's form, in the order of their starts."""
    fields = [{name: getattr(each, name).tolist() for name in ("obs", "acts", "rews")} for each in trajectories]
    return sorted(fields, key=lambda each: each["obs"])


def dagger_trainer(envs: DummyVecEnv, folder: Path) -> dagger.DAggerTrainer:
    """The expert drives the first round. The learner drives all later ones, and always goes right."""
    shared = {"rng": np.random.default_rng(0), "custom_logger": logger.configure(folder / "logs", format_strs=[])}
    spaces = {"observation_space": envs.observation_space, "action_space": envs.action_space}
    learner = bc.BC(**spaces, **shared, batch_size=1, device="cpu")
    # A few steps of training cannot outweigh this bias.
    learner.policy.action_net.bias.data[reference.RIGHT] = 50
    schedule = dagger.LinearBetaSchedule(1)
    return dagger.DAggerTrainer(venv=envs, scratch_dir=folder, bc_trainer=learner, beta_schedule=schedule, **shared)


def play_round(trainer: dagger.DAggerTrainer) -> list[dict[str, list]]:
    """Collect a round of demonstrations and train on all so far. Return the new ones, as they were saved."""
    collector = trainer.create_trajectory_collector()
    demonstrate(collector)
    trainer.extend_and_update({"n_epochs": 1, "log_rollouts_venv": None, "progress_bar": False})
    return plain(serialize.load(path)[0] for path in collector.save_dir.iterdir())


def weights(policy: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: value.numpy().copy() for name, value in policy.state_dict().items()}
