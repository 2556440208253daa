"""Step Gymnasium's vector environments and their wrappers through episodes that end at different times."""

from contextlib import closing

import adapter
import numpy as np
import pytest
import reference
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pinproof_cell import assert_close, assert_equal

MOST_ENVS = 3

episode = st.tuples(st.integers(1, 4), st.sampled_from(["terminated", "truncated"]))
script_lists = st.lists(st.lists(episode, min_size=1, max_size=3), min_size=1, max_size=MOST_ENVS)
action_rows = st.lists(st.lists(st.integers(0, 3), min_size=MOST_ENVS, max_size=MOST_ENVS), min_size=4, max_size=14)
STAGGERED = {"scripts": [[(2, "terminated")], [(3, "truncated")]], "actions": [[1, 2, 3]] * 8}

every_mode = pytest.mark.parametrize("mode", adapter.MODES)
every_vectorizer = pytest.mark.parametrize("vectorizer", adapter.VECTORIZERS)
# Starting workers takes most of the time, so the checks that do so get fewer examples.
with_processes = settings(max_examples=settings().max_examples // 4)


def play(envs, actions, mode):
    """The loop that a user writes. It returns each step's values, with the observations that the policy sees next."""
    steps = []
    for row in actions:
        observations, rewards, terminated, truncated, info = envs.step(np.array(row[: envs.num_envs]))
        final = adapter.final_observations(info, envs.num_envs)
        ended = terminated | truncated
        if mode == "disabled" and ended.any():
            final = [observation if ends else None for observation, ends in zip(observations, ended)]
            observations, _ = envs.reset(options={"reset_mask": ended})
        steps.append((list(map(reference.Step, observations, rewards, terminated, truncated, final)), info))
    return steps


@every_mode
@every_vectorizer
@with_processes
@given(scripts=script_lists, actions=action_rows)
def test_steps(vectorizer, mode, scripts, actions):
    with closing(adapter.vector_env(scripts, mode, vectorizer)) as envs:
        observations, _ = envs.reset()
        rows = [row for row, _ in play(envs, actions, mode)]

    first, *expected = reference.rollout(scripts, actions, mode)
    assert_equal(list(observations), [step.observation for step in first], "first observations")
    for field in ("observation", "final_observation", "reward", "terminated", "truncated"):
        actual, due = ([[getattr(step, field) for step in row] for row in side] for side in (rows, expected))
        assert_equal(actual, due, field)


@every_mode
@given(scripts=script_lists, actions=action_rows)
@example(**STAGGERED)
def test_episode_statistics(mode, scripts, actions):
    envs = adapter.wrappers.RecordEpisodeStatistics(adapter.vector_env(scripts, mode))
    envs.reset()
    recorded = [[] for _ in scripts]
    for _, info in play(envs, actions, mode):
        for number in np.flatnonzero(info.get("_episode", [])):
            recorded[number].append((float(info["episode"]["r"][number]), int(info["episode"]["l"][number])))

    expected = reference.episodes(reference.rollout(scripts, actions, mode))
    assert_equal([*map(len, recorded)], [*map(len, expected)], "number of episodes")
    pairs = [pair for got, due in zip(recorded, expected) for pair in zip(got, due)]
    assert_equal([got for got, due in pairs if got[1] < due[1]], [], "episodes recorded as too short")
    assert_equal(recorded, expected, "returns and lengths")


@given(scripts=script_lists, actions=action_rows)
def test_normalized_observations(scripts, actions):
    envs = adapter.wrappers.NormalizeObservation(adapter.vector_env(scripts))
    observations = [envs.reset()[0]]
    observations += [envs.step(np.array(row[: len(scripts)]))[0] for row in actions]

    expected = reference.normalized_observations(reference.rollout(scripts, actions, adapter.DEFAULT_MODE))
    # The statistics are float32, and the first deviations are as small as 0.01.
    assert_close(observations, expected, "normalized observations", atol=1e-3)


@every_mode
@given(scripts=script_lists, actions=action_rows, gamma=st.floats(0, 1))
@example(**STAGGERED, gamma=0.9)
def test_normalized_rewards(mode, scripts, actions, gamma):
    envs = adapter.wrappers.NormalizeReward(adapter.vector_env(scripts, mode), gamma=gamma)
    envs.reset()
    rewards = [np.array([step.reward for step in row]) for row, _ in play(envs, actions, mode)]

    rows = reference.rollout(scripts, actions, mode)
    surplus = round(envs.return_rms.count) - sum(not step.only_resets for row in rows for step in row)
    assert_equal(surplus, 0, f"{'too many' if surplus > 0 else 'too few'} rewards in the statistics")
    expected = reference.normalized_rewards(rows, gamma, adapter.discounted_sums_start_afresh(mode))
    what = "normalized rewards"
    for row, actual, due in zip(rows[1:], rewards, expected):
        assert_close(actual, due, what, rtol=1e-3)
        if mode == "disabled" and len({step.ends for step in row}) == 2:
            what = "normalized rewards after a partial reset"


@every_vectorizer
@with_processes
@given(length=st.integers(1, 4), action=st.integers(0, 3))
def test_reset_just_after_an_episode_ends(vectorizer, length, action):
    script = [(length, "terminated"), (9, "truncated"), (9, "truncated")]
    with closing(adapter.vector_env([script], vectorizer=vectorizer)) as envs:
        envs.reset()
        for _ in range(length):
            envs.step(np.array([0]))
        _, episode, _, _ = envs.reset()[0][0]
        (observation,), *_ = envs.step(np.array([action]))

    assert_equal(float(observation[1] - episode), 0.0, "further resets after reset()")
    assert_equal(observation.tolist(), [0, float(episode), 1, action], "first step after reset()")
