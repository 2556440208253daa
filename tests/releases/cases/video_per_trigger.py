# /// script
# dependencies = ["stable-baselines3", "torch==2.1.0", "numpy==1.26.4", "gymnasium==0.29.1", "moviepy==1.0.3"]
# [tool.pinproof]
# preload = ["torch"]
# ///
"""Each recording must get a file of its own (DLR-RM/stable-baselines3 issue 2061)."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from gymnasium.envs.classic_control import PendulumEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecVideoRecorder

STARTS = {0, 6}


class Unlit(PendulumEnv):
    def render(self):  # The real one needs pygame.
        return np.zeros((32, 32, 3), np.uint8)


videos = Path(mkdtemp())
pendulums = DummyVecEnv([lambda: Unlit(render_mode="rgb_array")])
recorder = VecVideoRecorder(pendulums, str(videos), record_video_trigger=STARTS.__contains__, video_length=2)
recorder.reset()
for _ in range(11):
    recorder.step(np.zeros((1, 1), np.float32))
recorder.close()
assert len(list(videos.glob("*.mp4"))) == len(STARTS), "a recording has no file of its own"
