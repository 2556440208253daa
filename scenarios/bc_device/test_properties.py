"""For any small policy and batch, imitation's loss and gradient are the reference's."""

import functools

import adapter
import numpy as np
import pytest
import reference
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.policies import ActorCriticPolicy

from pinproof_cell import assert_close, device

problems = st.fixed_dictionaries(
    {
        "features": st.integers(1, 3),
        "layers": st.lists(st.integers(1, 3), max_size=2),
        "action_size": st.integers(1, 4),
        "minibatch_size": st.integers(1, 8),
        "minibatches": st.integers(1, 3),
        "ent_weight": st.sampled_from([0.5, 1e-3, 0.0]),
        "l2_weight": st.sampled_from([0.1, 0.0]),
        "seed": st.integers(0, 2**16),
    }
)


def build(kind, features, layers, action_size, minibatch_size, minibatches, ent_weight, l2_weight, seed):
    """Return a trainer whose demonstrations are exactly one batch, that batch, and the reference's loss on it."""
    rng = np.random.default_rng(seed)
    batch_size = minibatch_size * minibatches
    observation_space = Box(-1, 1, (features,))
    observations = rng.uniform(-1, 1, (batch_size, features)).astype(np.float32)
    if kind == "discrete":
        distribution, action_space = reference.categorical, Discrete(action_size)
        actions = rng.integers(action_size, size=batch_size)
    else:
        distribution, action_space = reference.gaussian, Box(-1, 1, (action_size,))
        actions = rng.uniform(-1, 1, (batch_size, action_size)).astype(np.float32)

    torch.manual_seed(seed)
    policy = ActorCriticPolicy(observation_space, action_space, lambda _: 0.0, net_arch=layers, ortho_init=False)
    # A new policy is nearly uniform, which would hide errors in the entropy and the standard deviation.
    for weights in policy.parameters():
        torch.nn.init.uniform_(weights, -1, 1)
    trainer = adapter.make_trainer(
        observations,
        actions,
        observation_space=observation_space,
        action_space=action_space,
        policy=policy,
        batch_size=batch_size,
        minibatch_size=minibatch_size,
        ent_weight=ent_weight,
        l2_weight=l2_weight,
        optimizer_cls=torch.optim.SGD,
        optimizer_kwargs={"lr": 1.0},
        device=device(),
    )
    batch = {"observations": observations, "actions": actions}
    return (
        trainer,
        batch,
        functools.partial(reference.loss, distribution, **batch, ent_weight=ent_weight, l2_weight=l2_weight),
    )


@pytest.mark.parametrize("kind", ["discrete", "continuous"])
@given(problem=problems)
def test_loss(kind, problem):
    trainer, batch, reference_loss = build(kind, **problem)
    expected = reference_loss(adapter.weights(trainer))
    assert_close(adapter.loss(trainer, **batch), expected, "loss", rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", ["discrete", "continuous"])
@given(problem=problems)
def test_gradient(kind, problem):
    trainer, _, reference_loss = build(kind, **problem)
    before = adapter.weights(trainer)
    trainer.train(n_batches=1, progress_bar=False)
    # At a learning rate of 1, one plain step changes each weight by its gradient, summed over the minibatches.
    step = {name: before[name] - after for name, after in adapter.weights(trainer).items()}
    assert_close(step, reference.gradient(reference_loss, before), "gradient", rtol=1e-4, atol=2e-5)
