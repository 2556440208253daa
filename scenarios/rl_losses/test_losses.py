"""Compute torchrl's DQN, PPO and SAC losses on a batch, and compare them with the formulas."""

import adapter
import numpy as np
import pytest
import reference
from hypothesis import example, given
from hypothesis import strategies as st

from pinproof_cell import Mismatch, assert_close, assert_equal, require

FEATURES = 3

# Weights and observations come from a seeded generator, because round numbers would tie for the best action.
seeds = st.integers(0, 2**32 - 1)
endings = st.lists(st.sampled_from(["running", "terminated", "truncated"]), min_size=1, max_size=6)
widths = st.integers(1, 4)
gammas = st.floats(0.1, 1)
alphas = st.floats(0.05, 2)
distances = st.sampled_from(["l1", "l2", "smooth_l1"])


def random_batch(rng, ends, action):
    before, after = rng.normal(size=(2, len(ends), FEATURES))
    ends = np.array(ends)
    return reference.Batch(before, action, rng.normal(size=len(ends)), after, ends == "terminated", ends == "truncated")


def check(actual, expected, what):
    # The networks are float32, and the reference is float64.
    assert_close(actual, expected, what, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("action_space", ["categorical", "one_hot"])
@pytest.mark.parametrize("kind", ["plain", "double"])
@given(seed=seeds, ends=endings, actions=st.integers(2, 4), gamma=gammas, distance=distances)
def test_dqn(kind, action_space, seed, ends, actions, gamma, distance):
    rng = np.random.default_rng(seed)
    batch = random_batch(rng, ends, rng.integers(actions, size=len(ends)))
    online, target = rng.normal(size=(2, actions, FEATURES))
    encoded = batch.action if action_space == "categorical" else np.eye(actions, dtype=int)[batch.action]
    data = adapter.transitions(batch._replace(action=encoded))

    losses = adapter.dqn(online, target, gamma, action_space, loss_function=distance, double_dqn=kind == "double")(data)

    errors = reference.dqn_errors(batch, online, target, gamma, double=kind == "double")
    check(losses["loss"], reference.distance(errors, distance).mean(), "DQN's loss")
    check(data["td_error"].flatten(), errors**2, "DQN's priorities")


@given(seeds, st.integers(2, 6), st.integers(2, 4), st.floats(0.05, 0.5), st.booleans(), distances)
def test_ppo(seed, size, actions, epsilon, normalize, distance):
    rng = np.random.default_rng(seed)
    batch = random_batch(rng, ["running"] * size, rng.integers(actions, size=size))
    policy, critic = rng.normal(size=(actions, FEATURES)), rng.normal(size=(1, FEATURES))
    # Advantages that lie far apart keep their normalization from magnifying rounding errors.
    advantage = rng.permutation(size) - rng.uniform(0, size)
    value_target, log_ratio = rng.normal(size=size), rng.normal(scale=0.4, size=size)
    log_probabilities = reference.log_probabilities(batch.observation, policy)
    options = {"clip_epsilon": epsilon, "normalize_advantage": normalize, "loss_critic_type": distance}
    loss = adapter.ppo(policy, critic, entropy=0.3, value=0.7, **options)
    data = adapter.transitions(batch)
    data[loss.tensor_keys.sample_log_prob] = adapter.tensor(reference.pick(log_probabilities, batch.action) - log_ratio)
    data["advantage"], data["value_target"] = adapter.tensor(advantage[:, None]), adapter.tensor(value_target[:, None])

    losses = loss(data)

    if normalize:
        advantage = (advantage - advantage.mean()) / advantage.std(ddof=1)
    check(losses["loss_objective"], reference.ppo_objective(log_ratio, advantage, epsilon), "PPO's objective")
    check(losses["loss_entropy"], -0.3 * reference.entropy(log_probabilities), "PPO's entropy bonus")
    errors = batch.observation @ critic[0] - value_target
    check(losses["loss_critic"], 0.7 * reference.distance(errors, distance).mean(), "PPO's critic loss")


def sac_case(seed, ends, width):
    """Return a batch, and the weights of a policy, two critics and their two targets."""
    rng = np.random.default_rng(seed)
    batch = random_batch(rng, ends, rng.normal(size=(len(ends), width)))
    return batch, rng.normal(size=(width, FEATURES)), *rng.normal(size=(2, 2, 1, FEATURES + width))


@given(seeds, endings, widths, gammas, alphas, distances)
def test_sac_losses(seed, ends, width, gamma, alpha, distance):
    batch, policy, critics, targets = sac_case(seed, ends, width)
    loss = adapter.sac(policy, critics, targets, gamma, alpha_init=alpha, target_entropy=-1.5, loss_function=distance)

    losses = loss(adapter.transitions(batch))

    errors = reference.sac_errors(batch, policy, critics, targets, alpha, gamma)
    check(losses["loss_qvalue"], reference.distance(errors, distance).sum(axis=0).mean(), "SAC's critic loss")
    check(losses["loss_actor"], reference.sac_actor_loss(batch, policy, critics, alpha), "SAC's actor loss")
    check(losses["loss_alpha"], reference.sac_temperature_loss(batch, policy, alpha, -1.5), "SAC's temperature loss")


@given(widths)
@example(2)
def test_sac_default_target_entropy(width):
    _, *weights = sac_case(0, ["running"], width)

    target = float(adapter.sac(*weights, gamma=0.9).target_entropy)

    assert_equal(target, -width, f"a target entropy of {target:g}")


def zero_action(observation, actor):
    return np.zeros((len(observation), len(actor))), 0.0


@given(seeds, endings, widths, gammas, alphas)
@example(0, ["running", "terminated", "truncated"], 2, 0.9, 1.0)
def test_sac_that_skips_done_states(seed, ends, width, gamma, alpha):
    require("torchrl>=0.7", "earlier releases have no `skip_done_states`")
    batch, *weights = sac_case(seed, ["running", *ends], width)
    data = adapter.transitions(batch)

    adapter.sac(*weights, gamma, alpha_init=alpha, skip_done_states=True)(data)

    errors, expected = data["td_error"].numpy(), np.abs(reference.sac_errors(batch, *weights, alpha, gamma)).max(axis=0)
    check(errors[~batch.truncated], expected[~batch.truncated], "errors of running and terminated steps")
    at_zero = np.abs(reference.sac_errors(batch, *weights, alpha, gamma, draw=zero_action)).max(axis=0)
    if batch.truncated.any() and np.allclose(errors[batch.truncated], at_zero[batch.truncated], atol=1e-4):
        raise Mismatch("truncated steps are valued at an action of zero")
    check(errors[batch.truncated], expected[batch.truncated], "errors of truncated steps")
