# /// script
# dependencies = ["stable-baselines3", "torch==2.1.0", "numpy==1.26.4"]
# [tool.pinproof]
# preload = ["torch", "torch._dynamo"]
# ///
"""A saved optimizer may hold a numpy scalar as its learning rate (DLR-RM/stable-baselines3 issue 1900)."""

import io

import numpy as np
from stable_baselines3 import PPO

saved = PPO("MlpPolicy", "CartPole-v1", learning_rate=lambda progress: np.float64(progress / 500), device="cpu")
file = io.BytesIO()
saved.save(file)
file.seek(0)
loaded = PPO.load(file, device="cpu")
np.testing.assert_array_equal(loaded.policy.parameters_to_vector(), saved.policy.parameters_to_vector())
