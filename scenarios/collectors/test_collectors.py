"""Collect from environments whose episodes end at different times, in one process and in several."""

from contextlib import closing, contextmanager

import adapter
import pytest
import reference
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pinproof_cell import assert_equal

episode_lengths = st.lists(st.integers(1, 5), min_size=2, max_size=2)
step_counts = st.integers(1, 5)
# The policy's gain during each batch. Whole numbers keep the actions exact.
gain_lists = st.lists(st.integers(-3, 3), min_size=2, max_size=3)

both_kinds = pytest.mark.parametrize("kind", ["serial", "parallel"])
# Starting workers takes most of the time, so these properties get fewer examples.
with_processes = settings(max_examples=settings().max_examples // 6)


@contextmanager
def running(make, envs, policy, frames_per_batch, **options):
    collector = make(envs, policy, frames_per_batch=frames_per_batch, total_frames=-1, **options)
    try:
        yield collector
    finally:
        collector.shutdown()


def by_environment(batch):
    """Before torchrl 0.11, the rows come in the order in which the workers first answered, and no order is promised."""
    return batch[batch["observation"][:, 0, 0].argsort()].clone()


def collect(collector, policy, gains):
    """The training loop: take a batch, change the policy, and hand its weights to the collector."""
    batches, iterator = [], iter(collector)
    for gain in gains:
        adapter.set_gain(policy, gain)
        collector.update_policy_weights_()
        batches.append(by_environment(next(iterator)))
    return torch.cat(batches, dim=1)


def check_frames(data, lengths, gains):
    expected = [reference.frames(number, length, gains) for number, length in enumerate(lengths)]
    assert_equal([adapter.frames(row) for row in data.unbind(0)], expected, "frames")


def check_trajectory_ids(data, lengths, what="trajectory ids"):
    ids = data["collector", "traj_ids"].flatten().tolist()
    assert_equal(reference.groups(ids), reference.groups(reference.episodes(lengths, data.shape[1])), what)


@both_kinds
@with_processes
@given(lengths=episode_lengths, steps=st.integers(6, 12), gain=st.integers(1, 3))
def test_rollout(kind, lengths, steps, gain):
    with closing(adapter.batched_env(kind, lengths)) as env, torch.no_grad():
        data = env.rollout(steps, adapter.policy(gain), break_when_any_done=False)

    check_frames(data, lengths, [gain] * steps)


@both_kinds
@with_processes
@given(lengths=episode_lengths, steps=step_counts, gains=gain_lists)
@example(lengths=[2, 3], steps=4, gains=[1, 2])
def test_collector(kind, lengths, steps, gains):
    policy = adapter.policy(gains[0])
    with running(adapter.Collector, adapter.batched_env(kind, lengths), policy, 2 * steps) as collector:
        data = collect(collector, policy, gains)

    check_frames(data, lengths, [gain for gain in gains for _ in range(steps)])
    check_trajectory_ids(data, lengths)


@with_processes
@given(lengths=episode_lengths, steps=step_counts, gains=gain_lists)
@example(lengths=[2, 3], steps=4, gains=[1, 2])
def test_collector_with_workers(lengths, steps, gains):
    policy = adapter.policy(gains[0])
    with running(
        adapter.MultiSyncCollector, adapter.makers(lengths), policy, 2 * steps, cat_results="stack"
    ) as collector:
        data = collect(collector, policy, gains)

    check_frames(data, lengths, [gain for gain in gains for _ in range(steps)])
    check_trajectory_ids(data, lengths)


def split_batches(lengths, steps, seed=None):
    """Return the trajectories of each of two batches, without their padding."""
    options = {"split_trajs": True, "cat_results": 0}
    with running(
        adapter.MultiSyncCollector, adapter.makers(lengths), adapter.policy(1), 2 * steps, **options
    ) as collector:
        if seed is not None:
            collector.set_seed(seed)
        batches = [batch.clone() for _, batch in zip(range(2), collector)]
    return [[row[row["collector", "mask"]] for row in batch.unbind(0)] for batch in batches]


@pytest.mark.parametrize("seed", [None, 1], ids=["unseeded", "seeded"])
@with_processes
@given(lengths=episode_lengths, steps=step_counts)
@example(lengths=[5, 5], steps=3)
def test_split_trajectories(seed, lengths, steps):
    first, second = split_batches(lengths, steps, seed)

    expected = [piece for number, length in enumerate(lengths) for piece in reference.pieces(number, length, steps, 2)]
    assert_equal(sorted(map(adapter.frames, first + second)), sorted(expected), "trajectories")


@with_processes
@given(lengths=episode_lengths, steps=step_counts)
@example(lengths=[2, 5], steps=3)
def test_ids_of_split_trajectories(lengths, steps):
    batches = [by_environment(torch.cat(each).reshape(2, steps)) for each in split_batches(lengths, steps)]

    check_trajectory_ids(batches[0], lengths, "ids in the first batch")
    check_trajectory_ids(torch.cat(batches, dim=1)[:1], lengths[:1], "the first worker's ids")
    check_trajectory_ids(torch.cat(batches, dim=1), lengths, "the second worker's ids across batches")


def test_workers_with_a_postprocessing_function():
    def doubled(batch):
        return batch.set(("next", "reward"), 2 * batch["next", "reward"])

    options = {"postproc": doubled, "cat_results": "stack"}
    with running(adapter.MultiSyncCollector, adapter.makers([2, 3]), adapter.policy(1), 8, **options) as collector:
        rewards = by_environment(next(iter(collector)))["next", "reward"].squeeze(-1).tolist()

    frames = [reference.frames(number, length, [1] * 4) for number, length in enumerate([2, 3])]
    assert_equal(rewards, [[2 * frame.reward for frame in row] for row in frames], "postprocessed rewards")
