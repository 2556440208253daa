"""An agent and its observation statistics, saved in one cell, load and act the same in every other."""

import adapter
import numpy as np
import reference
from reference import OBSERVATIONS
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from pinproof_cell import assert_close, assert_equal, reads, writes


@writes
def test_save_agent(files):
    small = {"n_steps": 32, "batch_size": 32, "n_epochs": 2, "policy_kwargs": {"net_arch": [8]}}
    agent = PPO("MlpPolicy", adapter.pendulum(), learning_rate=0.02, seed=0, device="cpu", **small)
    agent.learn(64)
    agent.save(files / "agent.zip")

    weights = adapter.weights(agent)
    actions, _ = agent.predict(OBSERVATIONS, deterministic=True)
    assert_close(actions, reference.actions(weights, OBSERVATIONS), "actions before saving", atol=1e-6)
    reference.keep(files / "weights.json", weights)


@reads(test_save_agent)
def test_load_agent(files):
    agent = PPO.load(files / "agent.zip", device="cpu")

    weights = reference.kept(files / "weights.json")
    assert_equal(adapter.weights(agent), weights, "weights")
    assert_equal(agent.num_timesteps, 64, "steps trained")
    actions, _ = agent.predict(OBSERVATIONS, deterministic=True)
    assert_close(actions, reference.actions(weights, OBSERVATIONS), "actions", atol=1e-6)


@writes
def test_save_statistics(files):
    env = VecNormalize(adapter.pendulum())
    env.reset()
    seen = [env.get_original_obs()]
    for torque in np.sin(np.arange(100, dtype=np.float32)):
        env.step(np.array([[torque]]))
        seen.append(env.get_original_obs())
    env.save(files / "statistics.pkl")

    # The running statistics start from a prior that weighs as much as 1e-4 observations.
    assert_close(adapter.statistics(env), reference.statistics(np.concatenate(seen)), "statistics", atol=1e-4)
    reference.keep(files / "statistics.json", adapter.statistics(env))


@reads(test_save_statistics)
def test_load_statistics(files):
    env = VecNormalize.load(files / "statistics.pkl", adapter.pendulum())

    statistics = reference.kept(files / "statistics.json")
    assert_equal(adapter.statistics(env), statistics, "statistics")
    assert_close(env.normalize_obs(OBSERVATIONS), reference.normalized(OBSERVATIONS, statistics), "observations")
