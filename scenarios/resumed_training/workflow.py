"""Small stable-baselines3 agents on a counting environment, and a record of their optimizers' steps."""

from __future__ import annotations

import io
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch

# Every agent trains once in this many steps.
ROLLOUT = 4
_OFF_POLICY = {"learning_starts": 0, "train_freq": ROLLOUT, "gradient_steps": 1, "buffer_size": 99}
_OPTIONS = {"PPO": {"n_steps": ROLLOUT, "n_epochs": 1}, "DQN": _OFF_POLICY, "SAC": _OFF_POLICY}


class Counting(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 999, (1,), np.float32)

    def __init__(self, algorithm: str, run: int) -> None:
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,)) if algorithm == "SAC" else gymnasium.spaces.Discrete(2)
        self.run = run

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple:
        self.count = 100 * self.run
        return np.array([self.count], np.float32), {}

    def step(self, action: Any) -> tuple:
        self.count += 1
        return np.array([self.count], np.float32), float(np.sum(action)), False, False, {}


def new_agent(algorithm: str, seed: int = 0, **options: Any) -> Any:
    options = {"batch_size": ROLLOUT, "policy_kwargs": {"net_arch": [4]}, **_OPTIONS[algorithm], **options}
    return getattr(stable_baselines3, algorithm)(
        "MlpPolicy", Counting(algorithm, 0), seed=seed, device="cpu", **options
    )


def saved_and_loaded(agent: Any) -> Any:
    """Return the agent as a new process would find it: read from its files, and with a new environment."""
    model = io.BytesIO()
    agent.save(model)
    loaded = type(agent).load(io.BytesIO(model.getvalue()), Counting(type(agent).__name__, 1), device="cpu")
    if hasattr(agent, "replay_buffer"):
        agent.save_replay_buffer("buffer.pkl")
        loaded.load_replay_buffer("buffer.pkl")
    return loaded


def optimizers(agent: Any) -> list[torch.optim.Optimizer]:
    if isinstance(agent, stable_baselines3.SAC):
        return [agent.actor.optimizer, agent.critic.optimizer, agent.ent_coef_optimizer]
    return [agent.policy.optimizer]


def _flat(tensors: list[torch.Tensor]) -> np.ndarray:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).double().numpy()


def weights(optimizer: torch.optim.Optimizer) -> np.ndarray:
    return _flat(optimizer.param_groups[0]["params"])


def learn(agent: Any, steps: int) -> list[list[np.ndarray]]:
    """Train on, and return the gradients that each optimizer was given."""
    seen: dict[Any, list] = {optimizer: [] for optimizer in optimizers(agent)}

    def note(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        parameters = optimizer.param_groups[0]["params"]
        seen[optimizer].append(_flat([torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]))

    for optimizer in seen:
        optimizer.register_step_pre_hook(note)
    agent.learn(steps, reset_num_timesteps=False)
    return list(seen.values())
