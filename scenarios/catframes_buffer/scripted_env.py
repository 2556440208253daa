"""An environment that shows given frames, so that the reference knows them without asking torchrl."""

from __future__ import annotations

import numpy as np
import torch
from reference import Episode
from tensordict import TensorDict
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase


def random_episodes(lengths: list[int], seed: int) -> list[Episode]:
    """Make frames of noise, so that no two are alike. Their axes differ in size, so that a transposition shows."""
    rng = np.random.default_rng(seed)
    return [list(rng.integers(256, size=(length + 1, 2, 5, 3), dtype=np.uint8)) for length in lengths]


class ScriptedEnv(EnvBase):
    def __init__(self, episodes: list[Episode]) -> None:
        super().__init__()
        self.observation_spec = Composite(pixels=Unbounded(episodes[0][0].shape, dtype=torch.uint8))
        self.action_spec = Categorical(2)
        self.episodes = episodes
        self.finished = 0
        self.position = 0

    def frames(self) -> Episode:
        # torchrl may reset more than once before an episode, and again after the last one.
        return self.episodes[self.finished % len(self.episodes)]

    def _reset(self, tensordict: TensorDict | None, **kwargs: object) -> TensorDict:
        self.position = 0
        return TensorDict({"pixels": torch.tensor(self.frames()[0])}, batch_size=[])

    def _step(self, tensordict: TensorDict) -> TensorDict:
        self.position += 1
        pixels = torch.tensor(self.frames()[self.position])
        done = self.position == len(self.frames()) - 1
        self.finished += done
        return TensorDict({"pixels": pixels, "reward": torch.zeros(1), "done": torch.tensor([done])}, [])

    def _set_seed(self, seed: int | None) -> None:
        """Nothing here is random."""
