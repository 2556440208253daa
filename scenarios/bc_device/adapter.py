"""Converts between NumPy arrays and the objects of imitation's trainer."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from imitation.algorithms import bc
from imitation.data.types import Transitions
from imitation.util import logger


def make_trainer(observations: np.ndarray, actions: np.ndarray, **options: Any) -> bc.BC:
    transitions = Transitions(
        obs=observations,
        acts=actions,
        # imitation requires the remaining fields, but behaviour cloning does not read them.
        infos=np.array([{}] * len(actions)),
        next_obs=np.zeros_like(observations),
        dones=np.zeros(len(actions), dtype=bool),
    )
    return bc.BC(
        demonstrations=transitions,
        rng=np.random.default_rng(0),
        custom_logger=logger.configure("logs", format_strs=[]),
        **options,
    )


def weights(trainer: bc.BC) -> dict[str, np.ndarray]:
    return {name: value.detach().cpu().numpy().astype(np.float64) for name, value in trainer.policy.named_parameters()}


def loss(trainer: bc.BC, observations: np.ndarray, actions: np.ndarray) -> float:
    batch = (torch.tensor(array, device=trainer.policy.device) for array in (observations, actions))
    return trainer.loss_calculator(trainer.policy, *batch).loss.item()
