# /// script
# dependencies = ["gymnasium", "numpy"]
# ///
"""An unseeded policy search that logs its speed and saves to a temporary folder."""

import tempfile
import time
import uuid
from pathlib import Path

import gymnasium as gym
import numpy as np

run = Path(tempfile.mkdtemp()) / uuid.uuid4().hex
print("run", run, "with numpy", np.__version__)
env, generator, best, began = gym.make("CartPole-v1"), np.random.default_rng(), (0, np.zeros(4)), time.time()
for episode in range(30):
    weights, total, done = best[1] + generator.normal(size=4), 0, False
    observation, _ = env.reset()
    while not done:
        observation, reward, terminated, truncated, _ = env.step(int(observation @ weights > 0))
        total, done = total + reward, terminated or truncated
    best = max(best, (total, weights), key=lambda pair: pair[0])
    print(f"episode {episode} return {total} at {episode / (time.time() - began):.1f} a second")
np.save(run, best[1])
