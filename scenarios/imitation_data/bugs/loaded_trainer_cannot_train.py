# /// script
# dependencies = ["torch==2.1.0", "numpy<2", "imitation==1.0.1", "stable-baselines3==2.2.1"]
# tool.uv.exclude-newer = "2025-01-14T06:20:42Z"
# ///
"""A DAgger trainer from `reconstruct_trainer` raises as soon as it trains.

`BCLogger` drops its logger when it is pickled, and `reconstruct_trainer` gives a new one to the trainer alone.
"""

import tempfile

import gymnasium
import numpy as np
from imitation.algorithms import bc, dagger
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

env, rng = DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]), np.random.default_rng(0)
learner = bc.BC(observation_space=env.observation_space, action_space=env.action_space, rng=rng, batch_size=1)
with tempfile.TemporaryDirectory() as folder:
    expert = PPO("MlpPolicy", env).policy
    dagger.SimpleDAggerTrainer(
        venv=env, scratch_dir=folder, expert_policy=expert, bc_trainer=learner, rng=rng
    ).save_trainer()
    dagger.reconstruct_trainer(folder, env).train(1, rollout_round_min_episodes=1, rollout_round_min_timesteps=1)
