"""Store raw frames only, and get the stacks of four back when sampling."""

from pinproof_cell import assert_equal, require, seed

require("torchrl>=0.7", "CatFrames.make_rb_transform_and_sampler came in 0.7.0")

import torch
import workflow
from judge import assert_only_raw_frames_stored, assert_sample, assert_stacks
from reference import Stacking, rebuildable, steps_of
from scripted_env import ScriptedEnv, random_episodes
from torchrl.data import LazyTensorStorage

CAPACITY = 100
BATCH_SIZE = 32


def test_sampled_stacks():
    torch.manual_seed(seed())
    stacking = Stacking(n=4, axes=4, dim=-4)
    # Some episodes are longer than a stack, one is exactly as long, and some are too short to be sampled.
    episodes = random_episodes([7, 2, 4, 1, 6], seed())
    steps = steps_of(episodes, stacking)

    catframes = workflow.make_catframes(stacking)
    rollout = workflow.play(ScriptedEnv(episodes), catframes, stacking, len(steps))
    assert_stacks(rollout, steps, stacking, "stacks while playing")

    storage = LazyTensorStorage(CAPACITY)
    buffer = workflow.make_buffer(catframes, stacking, storage, BATCH_SIZE)
    buffer.extend(rollout)

    sampled = set()
    for _ in range(10):
        batch = buffer.sample()
        assert_sample(batch, BATCH_SIZE, steps, stacking, CAPACITY)
        sampled.update(batch["number"].tolist())
    # The rarest step is drawn once in 12, so 320 draws miss one about once in 10**11 runs.
    assert_equal(sorted(sampled), rebuildable(steps, stacking, CAPACITY), "steps that are ever sampled")
    assert_only_raw_frames_stored(storage, steps)
