"""Super Mario Bros. behind the tutorial's preprocessing: skip, grey, resize, stack."""

from __future__ import annotations

from typing import Any

import gym
import gym_super_mario_bros
import numpy as np
import torch
from nes_py.wrappers import JoypadSpace
from torchvision.transforms import functional

SKIP, SIZE, DEPTH = 4, 84, 4
MOVES = [["right"], ["right", "A"]]


class Recorder(gym.Wrapper):
    """Keeps every screen and reward since the last reset, for the reference to work from."""

    def reset(self, **kwargs: Any) -> tuple:
        screen, info = self.env.reset(**kwargs)
        # The emulator draws every screen into the same array.
        self.screens, self.rewards = [screen.copy()], []
        return screen, info

    def step(self, action: int) -> tuple:
        screen, reward, *rest = self.env.step(action)
        self.screens.append(screen.copy())
        self.rewards.append(reward)
        return (screen, reward, *rest)


class HoldButtons(gym.Wrapper):
    """Repeats an action for SKIP screens, or until the life ends, and adds up the rewards."""

    def step(self, action: int) -> tuple:
        rewards = []
        terminated = truncated = False
        while len(rewards) < SKIP and not (terminated or truncated):
            screen, reward, terminated, truncated, info = self.env.step(action)
            rewards.append(reward)
        return screen, sum(rewards), terminated, truncated, info


class GreyAndSmall(gym.ObservationWrapper):
    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 1, (SIZE, SIZE), np.float32)

    def observation(self, screen: np.ndarray) -> np.ndarray:
        image = torch.tensor(screen.copy(), dtype=torch.float32).permute(2, 0, 1)
        small = functional.resize(functional.rgb_to_grayscale(image), [SIZE, SIZE], antialias=True)
        return (small[0] / 255).numpy()


def make_game() -> tuple[gym.Env, Recorder]:
    console = gym_super_mario_bros.make("SuperMarioBros-1-1-v0", apply_api_compatibility=True)
    recorder = Recorder(JoypadSpace(console, MOVES))
    return gym.wrappers.FrameStack(GreyAndSmall(HoldButtons(recorder)), DEPTH), recorder
