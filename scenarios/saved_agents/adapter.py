"""Reads stable-baselines3's objects into NumPy."""

from __future__ import annotations

import gymnasium
from reference import Arrays
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize


def pendulum() -> DummyVecEnv:
    env = DummyVecEnv([lambda: gymnasium.make("Pendulum-v1")])
    env.seed(0)
    return env


def weights(agent: PPO) -> Arrays:
    return {name: tensor.numpy().copy() for name, tensor in agent.policy.state_dict().items()}


def statistics(env: VecNormalize) -> Arrays:
    return {"mean": env.obs_rms.mean, "var": env.obs_rms.var}
