"""A recurrent policy must compute the same while it acts, step by step, as when it trains on whole sequences."""

import adapter
import numpy as np
import pytest
import reference
import torch
import torchrl.envs
from hypothesis import example, given
from hypothesis import strategies as st
from tensordict.nn import TensorDictModule, TensorDictSequential

from pinproof_cell import assert_close, require

pytestmark = pytest.mark.parametrize("kind", ["lstm", "gru"])

# Each environment has a row, which is true where an episode starts.
starts = st.integers(2, 6).flatmap(
    lambda steps: st.lists(st.lists(st.booleans(), min_size=steps, max_size=steps), min_size=1, max_size=3)
)
networks = st.fixed_dictionaries({"layers": st.integers(1, 2), "python_based": st.booleans()})
cases = given(seed=st.integers(0, 2**32 - 1), network=networks, rows=starts)
unequal_episodes = example(seed=0, network={"layers": 1}, rows=[[False, False, True, False, False]])


def recorded(kind, seed, network, rows):
    """Return a module, observations, episode starts, and the reference's states before and after each step.

    The recording begins two steps into an episode, so its first states are not zeros.
    """
    torch.manual_seed(seed)
    module, weights = adapter.recurrent_module(kind, **network)
    is_first = np.array([[True, False, *row] for row in rows])
    observations = np.random.default_rng(seed).normal(size=(*is_first.shape, adapter.FEATURES))
    before, after = np.stack([reference.states(kind, weights, *row) for row in zip(observations, is_first)], axis=1)
    return module, *(array[:, 2:].copy() for array in (observations, is_first, before, after))


def check(actual, expected, what):
    assert_close(actual, expected, what, atol=1e-5)


@cases
def test_step_by_step(kind, seed, network, rows):
    module, observations, is_first, before, after = recorded(kind, seed, network, rows)

    state = before[:, 0]
    for time in range(is_first.shape[1]):
        data = module(adapter.batch(kind, observations[:, time], is_first[:, time], state))
        state = adapter.next_states(kind, data)

        check(data["output"], reference.outputs(after[:, time]), "outputs")
        check(state, after[:, time], "states")


@cases
def test_whole_sequences(kind, seed, network, rows):
    module, observations, is_first, before, after = recorded(kind, seed, network, rows)

    data = adapter.over_time(module, adapter.batch(kind, observations, is_first, before))

    check(data["output"], reference.outputs(after), "outputs")


@cases
@unequal_episodes
def test_states_where_sequences_end(kind, seed, network, rows):
    module, observations, is_first, before, after = recorded(kind, seed, network, rows)

    states = adapter.next_states(kind, adapter.over_time(module, adapter.batch(kind, observations, is_first, before)))

    is_last = np.roll(is_first, -1, axis=1)
    is_last[:, -1] = True
    lost = [not state.any() for state in states[is_last]]
    check(states[is_last][np.logical_not(lost)], after[is_last][np.logical_not(lost)], "last states")
    check(sum(lost), 0, "last states that are all zeros")


@cases
@unequal_episodes
def test_slices_start_from_their_stored_states(kind, seed, network, rows):
    require("torchrl>=0.8.1", "earlier releases start every marked step from zeros")
    module, observations, is_first, before, after = recorded(kind, seed, network, rows)
    # A slice sampler marks the first step of each slice, also in the middle of an episode.
    is_first[:, ::2] = True

    data = adapter.over_time(module, adapter.batch(kind, observations, is_first, before))

    check(data["output"], reference.outputs(after), "outputs")


@given(seed=st.integers(0, 2**32 - 1), network=networks, episode_length=st.integers(1, 4))
def test_acting_in_an_environment(kind, seed, network, episode_length):
    require("torchrl>=0.5", "earlier releases have no PendulumEnv")
    torch.manual_seed(seed)
    module, weights = adapter.recurrent_module(kind, **network)
    transforms = [torchrl.envs.StepCounter(episode_length), torchrl.envs.InitTracker(), module.make_tensordict_primer()]
    env = torchrl.envs.TransformedEnv(torchrl.envs.PendulumEnv(seed=seed), torchrl.envs.Compose(*transforms))
    policy = TensorDictSequential(
        TensorDictModule(lambda angle, speed: torch.stack([angle, speed], -1), ["th", "thdot"], ["observation"]),
        module,
        TensorDictModule(lambda output: output[..., :1], ["output"], ["action"]),
    )

    with torch.no_grad():
        rollout = env.rollout(6, policy, break_when_any_done=False)

    _, after = reference.states(kind, weights, rollout["observation"].numpy(), np.arange(6) % episode_length == 0)
    check(rollout["action"], reference.outputs(after)[:, :1], "actions")
