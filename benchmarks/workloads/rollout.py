# /// script
# dependencies = ["gymnasium"]
# ///
"""Gymnasium 1.0 resets a vector environment one step later."""

import gymnasium as gym

envs = gym.vector.SyncVectorEnv([lambda: gym.make("CartPole-v1") for _ in range(3)])
envs.reset(seed=1)
collected = 0
for _ in range(100):
    rewards = envs.step([1, 1, 1])[1]
    collected += rewards.sum()
print("collected", collected)
