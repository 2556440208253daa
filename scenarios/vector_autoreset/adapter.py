"""Hides how Gymnasium's releases differ in their autoreset modes, their wrappers and their infos."""

from __future__ import annotations

from functools import partial
from typing import Any

import gymnasium
import numpy as np
from reference import Script, Scripted

from pinproof_cell import installed, require

VECTORIZERS = {
    "sync": gymnasium.vector.SyncVectorEnv,
    "async": gymnasium.vector.AsyncVectorEnv,
    "async_without_shared_memory": partial(gymnasium.vector.AsyncVectorEnv, shared_memory=False),
}
MODES = ("next_step", "same_step", "disabled")
DEFAULT_MODE = "next_step" if installed("gymnasium>=1") else "same_step"

wrappers = gymnasium.wrappers.vector if installed("gymnasium>=1") else gymnasium.wrappers


class ScriptedEnv(Scripted, gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, np.inf, (4,), np.float32)
    action_space = gymnasium.spaces.Discrete(4)


def vector_env(scripts: list[Script], mode: str = DEFAULT_MODE, vectorizer: str = "sync") -> Any:
    makers = [partial(ScriptedEnv, number, script) for number, script in enumerate(scripts)]
    if mode != DEFAULT_MODE:
        require("gymnasium>=1.1", "earlier releases have only their default autoreset mode")
    if installed("gymnasium<1.1"):
        return VECTORIZERS[vectorizer](makers)
    return VECTORIZERS[vectorizer](makers, autoreset_mode=gymnasium.vector.AutoresetMode[mode.upper()])


def final_observations(info: dict, count: int) -> list:
    return list(info.get("final_obs" if installed("gymnasium>=1") else "final_observation", [None] * count))


def discounted_sums_start_afresh(mode: str) -> bool:
    """Say whether NormalizeReward clears an environment's sum when its episode ends. Releases choose differently."""
    return (mode == "same_step" and installed("gymnasium>=1.4")) or (mode == "disabled" and installed("gymnasium>=1.3"))
