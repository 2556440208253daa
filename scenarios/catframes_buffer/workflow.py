"""The workflow under test: stack frames while playing, store them raw, and stack them again when sampled."""

from __future__ import annotations

import torch
from reference import Stacking
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage, ReplayBuffer
from torchrl.envs import (
    CatFrames,
    Compose,
    EnvBase,
    FlattenObservation,
    StepCounter,
    ToTensorImage,
    Transform,
    TransformedEnv,
    UnsqueezeTransform,
)

RAW, STACKED = "pixels", "stacked"
EPISODE_KEY = ("collector", "traj_ids")


def make_catframes(stacking: Stacking) -> CatFrames:
    return CatFrames(
        N=stacking.n,
        dim=stacking.dim,
        padding=stacking.padding,
        padding_value=stacking.padding_value,
        in_keys=[STACKED],
    )


def to_images(stacking: Stacking, raw_keys: list, stacked_keys: list) -> list[Transform]:
    transforms = [ToTensorImage(from_int=True, shape_tolerant=True, in_keys=raw_keys, out_keys=stacked_keys)]
    if stacking.axes == 4:
        transforms.append(UnsqueezeTransform(-4, in_keys=stacked_keys))
    elif stacking.axes < 3:
        transforms.append(FlattenObservation(stacking.axes - 4, -1, in_keys=stacked_keys))
    return transforms


def play(
    base_env: EnvBase, catframes: CatFrames, stacking: Stacking, steps: int, episode_limit: int | None = None
) -> TensorDict:
    """Roll out through episode ends. Each step gets its number, by which a sample is traced back to it."""
    images = to_images(stacking, [RAW], [STACKED])
    env = TransformedEnv(base_env, Compose(*images, catframes, StepCounter(episode_limit)))
    try:
        rollout = env.rollout(steps, break_when_any_done=False)
    finally:
        env.close()
    rollout["number"] = torch.arange(steps)
    return rollout


def label_episodes(rollout: TensorDict) -> None:
    """Add the episode ids that a collector would. Without them the sampler goes by the done flags."""
    done = rollout["next", "done"].reshape(-1).long()
    rollout[EPISODE_KEY] = done.cumsum(0) - done


def make_buffer(catframes: CatFrames, stacking: Stacking, storage: LazyTensorStorage, batch_size: int) -> ReplayBuffer:
    restack, sampler = catframes.make_rb_transform_and_sampler(
        batch_size=batch_size, traj_key=EPISODE_KEY, strict_length=True
    )
    images = to_images(stacking, [RAW, ("next", RAW)], [STACKED, ("next", STACKED)])
    return ReplayBuffer(storage=storage, sampler=sampler, batch_size=batch_size, transform=Compose(*images, restack))
