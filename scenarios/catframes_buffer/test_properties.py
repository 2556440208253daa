"""Stacks agree with the reference for any N, dimension, padding, episode lengths and batch size."""

from pinproof_cell import require

require("torchrl>=0.7", "CatFrames.make_rb_transform_and_sampler came in 0.7.0")

import pytest
import torch
import workflow
from hypothesis import given
from hypothesis import strategies as st
from judge import assert_only_raw_frames_stored, assert_sample, assert_stacks
from reference import Stacking, rebuildable, steps_of
from scripted_env import ScriptedEnv, random_episodes
from torchrl.data import LazyTensorStorage

# Each pair is the number of axes of an image, and the dimension to stack along.
FIRST_AXIS = [(4, -4), (3, -3), (2, -2), (1, -1)]
INNER_AXIS = [(axes, -dim) for axes in (3, 4, 2) for dim in range(1, axes)]

BATCH_SIZES = st.integers(1, 16)
BOUNDARIES = st.sampled_from(["episode ids", "done flags"])
SEEDS = st.integers(0, 2**16)


@st.composite
def games(draw, n, layouts):
    """A stacking, and the lengths of some episodes, of which at least one can fill a stack."""
    axes, dim = draw(st.sampled_from(layouts))
    padding = draw(st.sampled_from(["same", "constant"]))
    stacking = Stacking(draw(n), axes, dim, padding, padding_value=draw(st.sampled_from([0.0, 0.5, -1.0])))
    lengths = draw(st.lists(st.integers(1, 7), min_size=1, max_size=4))
    chosen = draw(st.integers(0, len(lengths) - 1))
    lengths[chosen] = max(lengths[chosen], stacking.n)
    return stacking, lengths


# These groups cover every way of stacking. Each has its own check, so that a bug in one cannot hide another's.
GAMES = {
    "first_axis": games(st.integers(2, 5), FIRST_AXIS),
    "inner_axis": games(st.integers(2, 5), INNER_AXIS),
    "stack_of_one": games(st.just(1), FIRST_AXIS + INNER_AXIS),
}


def play(stacking, lengths, seed, boundaries="done flags"):
    torch.manual_seed(seed)
    episodes = random_episodes(lengths, seed)
    catframes = workflow.make_catframes(stacking)
    rollout = workflow.play(ScriptedEnv(episodes), catframes, stacking, sum(lengths))
    if boundaries == "episode ids":
        workflow.label_episodes(rollout)
    return catframes, rollout, steps_of(episodes, stacking)


@given(game=st.one_of(*GAMES.values()), seed=SEEDS)
def test_stacks_while_playing(game, seed):
    stacking, lengths = game
    _, rollout, steps = play(stacking, lengths, seed)
    assert_stacks(rollout, steps, stacking, "stacks while playing")


@pytest.mark.parametrize("kind", GAMES)
@given(data=st.data(), batch_size=BATCH_SIZES, spare=st.integers(0, 3), boundaries=BOUNDARIES, seed=SEEDS)
def test_stacks_from_the_buffer(kind, data, batch_size, spare, boundaries, seed):
    stacking, lengths = data.draw(GAMES[kind], label="stacking and episode lengths")
    catframes, rollout, steps = play(stacking, lengths, seed, boundaries)
    storage = LazyTensorStorage(len(steps) + spare)
    buffer = workflow.make_buffer(catframes, stacking, storage, batch_size)
    buffer.extend(rollout)

    assert_sample(buffer.sample(), batch_size, steps, stacking, storage.max_size)
    assert_only_raw_frames_stored(storage, steps)


@given(
    game=GAMES["first_axis"],
    batch_size=BATCH_SIZES,
    chunk=st.integers(1, 5),
    spare=st.integers(0, 4),
    boundaries=BOUNDARIES,
    seed=SEEDS,
)
def test_stacks_after_wrap_around(game, batch_size, chunk, spare, boundaries, seed):
    """A small buffer is filled in chunks that cut episodes anywhere, and sampled after each."""
    stacking, lengths = game
    catframes, rollout, steps = play(stacking, lengths, seed, boundaries)
    storage = LazyTensorStorage(max(stacking.n, chunk) + spare)
    buffer = workflow.make_buffer(catframes, stacking, storage, batch_size)

    for start in range(0, len(steps), chunk):
        buffer.extend(rollout[start : start + chunk])
        written = steps[: start + chunk]
        if rebuildable(written, stacking, storage.max_size):
            assert_sample(buffer.sample(), batch_size, written, stacking, storage.max_size)
    assert_only_raw_frames_stored(storage, steps)
