"""Record an expert with imitation, save the demonstrations, run DAgger, and come back to its checkpoints."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import reference
import workflow
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from imitation.algorithms import bc, dagger
from imitation.data import rollout, serialize, types
from imitation.util import util

from pinproof_cell import Mismatch, assert_equal

start_lists = st.lists(st.integers(-4, 4), min_size=1, max_size=3, unique=True).map(sorted)
horizon_lists = st.lists(st.integers(1, 5), min_size=3, max_size=3)
# Each saved demonstration is a data set of its own and takes a while, so these properties get fewer examples.
with_files = settings(max_examples=settings().max_examples // 4)


def new_folder():
    """pytest's `tmp_path` would be the same for all examples of a property."""
    return Path(tempfile.mkdtemp())


def always_right(observation):
    return reference.RIGHT


@given(start_lists, horizon_lists)
def test_demonstrations(starts, horizons):
    trajectories = workflow.demonstrate(workflow.walks(starts, horizons))

    expected = list(map(reference.demonstration, starts, horizons))
    assert_equal(workflow.plain(trajectories), expected, "demonstrations")
    flat = rollout.flatten_trajectories(sorted(trajectories, key=lambda each: each.obs[0, 0]))
    due = reference.transitions(expected)
    assert_equal({name: getattr(flat, name).tolist() for name in due}, due, "transitions")


@with_files
@given(start_lists, horizon_lists)
def test_saved_demonstrations(starts, horizons):
    folder = new_folder()
    serialize.save(folder, workflow.demonstrate(workflow.walks(starts, horizons)))

    loaded = serialize.load(folder)

    assert_equal(workflow.plain(loaded), list(map(reference.demonstration, starts, horizons)), "loaded demonstrations")
    assert_equal([bool(each.terminal) for each in loaded], [True] * len(starts), "terminal flags")


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@with_files
@given(data=st.data())
def test_saved_observations_keep_their_dtype(dtype, data):
    observations = data.draw(arrays(dtype, (3, 2), elements=st.integers(0, 255)))
    folder = new_folder()
    serialize.save(folder, [types.Trajectory(observations, np.zeros(2, int), infos=None, terminal=True)])

    loaded = serialize.load(folder)[0].obs

    assert_equal(loaded.tolist(), observations.tolist(), "observations")
    if loaded.dtype != dtype:
        raise Mismatch(f"observations saved as {dtype} are loaded as {loaded.dtype}")


@with_files
@given(start_lists, st.integers(1, 4))
def test_dagger_rounds(starts, horizon):
    trainer = workflow.dagger_trainer(workflow.walks(starts, [horizon] * 3), new_folder())

    rounds = [workflow.play_round(trainer) for _ in range(2)]

    for saved, driver in zip(rounds, (reference.expert, always_right)):
        assert_equal(saved, [reference.demonstration(start, horizon, driver) for start in starts], "DAgger's labels")
    # An epoch is one step for each transition, and the second round trains on the first one's too.
    steps = next(iter(trainer.bc_trainer.optimizer.state.values()))["step"]
    assert_equal(int(steps), 3 * len(starts) * horizon, "steps of training")


def test_policy_checkpoint(tmp_path):
    policy = workflow.dagger_trainer(workflow.walks([2], [3]), tmp_path).policy
    util.save_policy(policy, tmp_path / "policy.pt")

    loaded = bc.reconstruct_policy(str(tmp_path / "policy.pt"), device="cpu")

    assert_equal(workflow.weights(loaded), workflow.weights(policy), "weights")


def trained_and_resumed(folder):
    trainer = workflow.dagger_trainer(workflow.walks([2], [3]), folder)
    workflow.play_round(trainer)
    trainer.save_trainer()
    return trainer, dagger.reconstruct_trainer(folder, workflow.walks([2], [3]), trainer.logger, device="cpu")


def test_dagger_checkpoint(tmp_path):
    trainer, resumed = trained_and_resumed(tmp_path)

    assert_equal(workflow.weights(resumed.policy), workflow.weights(trainer.policy), "weights")


def test_training_goes_on_from_a_checkpoint(tmp_path):
    _, resumed = trained_and_resumed(tmp_path)

    assert_equal(workflow.play_round(resumed), [reference.demonstration(2, 3, always_right)], "the next round")
