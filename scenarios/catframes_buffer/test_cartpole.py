"""Runs the frame-stacking workflow on DMControl's cartpole, rendered without a screen."""

from pinproof_cell import Mismatch, assert_equal, profile, require, seed, unsupported

require("torchrl>=0.7", "CatFrames.make_rb_transform_and_sampler came in 0.7.0")
require("dm-control", "only a cell with DMControl renders")

import opengl
import torch
import workflow
from judge import assert_only_raw_frames_stored, assert_sample, assert_stacks
from reference import Stacking, steps_of
from torchrl.data import LazyTensorStorage
from torchrl.envs import DMControlEnv

BATCH_SIZE = 32


def filmed_episodes(rollout, episode_length):
    """Return the raw frames of each episode: the one after its reset, then one for each step."""
    first, following = rollout["pixels"].numpy(), rollout["next", "pixels"].numpy()
    starts = range(0, len(first), episode_length)
    return [[first[start], *following[start : start + episode_length]] for start in starts]


def test_rendered_cartpole(monkeypatch, request):
    backend = opengl.working_backend()
    if backend is None:
        unsupported("needs headless OpenGL: install EGL or OSMesa (Debian and Ubuntu: apt install libosmesa6)")
    # dm_control picks its backend when it is imported.
    monkeypatch.setenv("MUJOCO_GL", backend)

    # A short run holds each action for longer, so that the cart visibly moves.
    count, episode_length, frame_skip = (1000, 1000, 1) if profile() == "full" else (18, 6, 3)
    torch.manual_seed(seed())
    cartpole = DMControlEnv("cartpole", "balance", from_pixels=True, pixels_only=True, frame_skip=frame_skip)
    cartpole.set_seed(123 + seed())
    # Closing the environment leaves its renderer open, which would print tracebacks at exit.
    request.addfinalizer(cartpole.physics.free)

    stacking = Stacking(n=4, axes=4, dim=-4)
    catframes = workflow.make_catframes(stacking)
    rollout = workflow.play(cartpole, catframes, stacking, count, episode_length)
    assert_equal(list(rollout["pixels"].shape), [count, 240, 320, 3], "size of the rendered frames")

    steps = steps_of(filmed_episodes(rollout, episode_length), stacking)
    # Stacks of blank or frozen frames would agree with any reference.
    moving = sum((step.frame != step.next_frame).any() for step in steps)
    if moving < count / 2:
        raise Mismatch(f"the rendered cartpole does not move\nthe picture changed in {moving} of {count} steps")
    assert_stacks(rollout, steps, stacking, "stacks while playing")

    storage = LazyTensorStorage(count)
    buffer = workflow.make_buffer(catframes, stacking, storage, BATCH_SIZE)
    buffer.extend(rollout)
    for _ in range(3):
        assert_sample(buffer.sample(), BATCH_SIZE, steps, stacking, count)
    assert_only_raw_frames_stored(storage, steps)
