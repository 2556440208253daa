"""torchrl's slice samplers must draw every valid window of a replay buffer, and nothing else."""

import pytest
import reference
import torch
import workflow
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from torchrl.data.replay_buffers import samplers
from workflow import BOUNDARIES

from pinproof_cell import Mismatch, assert_equal, require

# No window below is less likely than 1 in 100, so a right sampler misses one less than once in ten million tries.
DRAWS = 2000

sizes = st.integers(2, 4)
any_lengths = st.lists(st.integers(1, 8), min_size=1, max_size=6)
long_lengths = st.lists(st.integers(4, 8), min_size=1, max_size=4)
capacities = st.integers(8, 16)
chunks = st.integers(1, 8)

both_boundaries = pytest.mark.parametrize("boundary", BOUNDARIES)


def check_windows(buffer, size, valid):
    drawn = set(workflow.sample(buffer, DRAWS * size))

    consecutive = {window for window in drawn if window == tuple(range(window[0], window[0] + len(window)))}
    assert_equal(sorted(drawn - consecutive), [], "windows that jump in time")
    assert_equal(sorted(w for w in drawn if len(w) < min(map(len, valid))), [], "windows that are too short")
    assert_equal(sorted(drawn - valid), [], "windows that are not valid")
    assert_equal(sorted(valid - drawn), [], "valid windows that are never drawn")


@both_boundaries
@given(lengths=long_lengths, size=sizes, chunk=chunks)
def test_buffer_with_room(boundary, lengths, size, chunk):
    sampler = samplers.SliceSampler(slice_len=size, **BOUNDARIES[boundary])
    buffer = workflow.filled(sampler, workflow.stream([*lengths, 4]), 40, chunk)

    check_windows(buffer, size, reference.windows(reference.stored_episodes([*lengths, 4], 40), size))


@both_boundaries
@given(lengths=long_lengths, size=sizes, capacity=capacities, chunk=chunks, cache=st.booleans())
@example(lengths=[7], size=3, capacity=8, chunk=7, cache=False)
def test_ring_that_has_wrapped(boundary, lengths, size, capacity, chunk, cache):
    lengths = [capacity - 1, *lengths]
    sampler = samplers.SliceSampler(slice_len=size, cache_values=cache, **BOUNDARIES[boundary])
    buffer = workflow.filled(sampler, workflow.stream(lengths), capacity, chunk)

    check_windows(buffer, size, reference.windows(reference.stored_episodes(lengths, capacity), size))


@both_boundaries
@pytest.mark.parametrize("short_episodes", ["skipped", "kept"])
@given(lengths=any_lengths, size=sizes, capacity=capacities, chunk=chunks)
def test_short_episodes(boundary, short_episodes, lengths, size, capacity, chunk):
    require("torchrl>=0.4", "earlier releases refuse to skip short episodes")
    episodes = reference.stored_episodes(lengths, capacity)
    strict = short_episodes == "skipped"
    valid = (reference.windows if strict else reference.windows_or_whole_episodes)(episodes, size)
    assume(valid)
    sampler = samplers.SliceSampler(slice_len=size, strict_length=strict, **BOUNDARIES[boundary])

    check_windows(workflow.filled(sampler, workflow.stream(lengths), capacity, chunk), size, valid)


@both_boundaries
@pytest.mark.parametrize("kind", ["uniform", "prioritized"])
@given(first=long_lengths, second=long_lengths, size=sizes, capacity=capacities, chunk=chunks)
def test_two_environments(boundary, kind, first, second, size, capacity, chunk):
    require("torchrl>=0.4", "earlier storages have one dimension")
    # A last episode brings both environments to the same number of steps.
    total = max(sum(first), sum(second)) + 4
    # Writing a single step has a check of its own, below.
    assume(chunk > 1 and total % chunk != 1)
    rows = [[*lengths, total - sum(lengths)] for lengths in (first, second)]
    steps = torch.stack([workflow.stream(rows[0]), workflow.stream(rows[1], first_step=100)])
    options = {"slice_len": size, **BOUNDARIES[boundary]}
    if kind == "uniform":
        sampler = samplers.SliceSampler(**options)
    else:
        sampler = samplers.PrioritizedSliceSampler(2 * capacity, alpha=1, beta=1, **options)

    episodes = reference.stored_episodes(rows[0], capacity)
    episodes += [tuple(100 + step for step in each) for each in reference.stored_episodes(rows[1], capacity)]
    check_windows(workflow.filled(sampler, steps, capacity, chunk), size, reference.windows(episodes, size))


def test_writing_one_step_of_each_environment():
    require("torchrl>=0.4", "earlier storages have one dimension")
    steps = torch.stack([workflow.stream([3]), workflow.stream([3], first_step=100)])
    buffer = workflow.filled(samplers.SliceSampler(slice_len=2, traj_key="episode"), steps, capacity=8, chunk=1)

    check_windows(buffer, 2, {(0, 1), (1, 2), (100, 101), (101, 102)})


@both_boundaries
@given(lengths=any_lengths, size=sizes, capacity=capacities, chunk=chunks)
def test_prioritized(boundary, lengths, size, capacity, chunk):
    require("torchrl>=0.4", "earlier releases refuse to skip short episodes")
    valid = reference.windows(reference.stored_episodes(lengths, capacity), size)
    assume(valid)
    sampler = samplers.PrioritizedSliceSampler(capacity, alpha=1, beta=1, slice_len=size, **BOUNDARIES[boundary])

    check_windows(workflow.filled(sampler, workflow.stream(lengths), capacity, chunk), size, valid)


@given(lengths=long_lengths, size=sizes)
def test_without_replacement(lengths, size):
    sampler = samplers.SliceSamplerWithoutReplacement(slice_len=size, traj_key="episode")
    buffer = workflow.filled(sampler, workflow.stream([*lengths, 4]), 40, 8)

    epoch = [window for _ in range(len(lengths) + 1) for window in workflow.sample(buffer, size)]

    episodes = reference.stored_episodes([*lengths, 4], 40)
    draws = [sum(window in reference.windows([episode], size) for window in epoch) for episode in episodes]
    assert_equal(draws, [1] * len(episodes), "windows from each episode in one epoch")


# Slices of unequal lengths are slow to draw.
@pytest.mark.parametrize("side", ["left", "right"])
@settings(max_examples=settings().max_examples // 4)
@given(lengths=long_lengths, size=st.integers(3, 4), overhang=st.integers(1, 2))
@example(lengths=[6], size=4, overhang=1)
def test_span(side, lengths, size, overhang):
    require("torchrl>=0.4", "earlier releases have no `span`")
    span = (overhang, 0) if side == "left" else (0, overhang)
    sampler = samplers.SliceSampler(slice_len=size, traj_key="episode", span=span)
    buffer = workflow.filled(sampler, workflow.stream(lengths), 40, 8)

    episodes = reference.stored_episodes(lengths, 40)
    valid, inverted = (reference.windows(episodes, size, *each) for each in (span, (0, size - 1 - overhang)))
    if side == "right" and set(workflow.sample(buffer, DRAWS * size)) == inverted != valid:
        raise Mismatch("the shortest slice has span + 1 steps, and not slice_len - span")
    check_windows(buffer, size, valid)
