"""Behaviour cloning with imitation, on the cell's device."""

import adapter
import numpy as np
import pytest
import reference
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common.policies import ActorCriticPolicy

from pinproof_cell import assert_close, assert_equal, device, record, require_cuda

OBSERVATION_SPACE = Box(-1, 1, (4,))
ACTION_SPACES = {"discrete": Discrete(2), "continuous": Box(-1, 1, (1,))}
DISTRIBUTIONS = {"discrete": reference.categorical, "continuous": reference.gaussian}


def demonstrations(kind, seed):
    observations = np.random.default_rng(seed).uniform(-1, 1, (256, 4)).astype(np.float32)
    return observations, reference.expert(observations, discrete=kind == "discrete")


def clone(kind, on, n_epochs, policy=None):
    torch.manual_seed(0)
    trainer = adapter.make_trainer(
        *demonstrations(kind, seed=0),
        observation_space=OBSERVATION_SPACE,
        action_space=ACTION_SPACES[kind],
        policy=policy,
        optimizer_kwargs={"lr": 0.01},
        device=on,
    )
    trainer.train(n_epochs=n_epochs, progress_bar=False)
    assert_equal(str(trainer.policy.device), on, "the policy's device")
    return trainer


@pytest.mark.parametrize("kind", ACTION_SPACES)
def test_learns_the_expert(kind):
    trainer = clone(kind, device(), n_epochs=6)

    observations, actions = demonstrations(kind, seed=1)
    predicted, _ = trainer.policy.predict(observations, deterministic=True)
    # For scale, guessing has an error of 0.5 on discrete actions, and doing nothing has 0.27 on continuous ones.
    assert_close(np.abs(predicted - actions).mean(), 0.0, "error on unseen states", atol=0.06)
    expected = reference.loss(DISTRIBUTIONS[kind], adapter.weights(trainer), observations, actions)
    assert_close(adapter.loss(trainer, observations, actions), expected, "loss", rtol=1e-4, atol=1e-5)
    record("loss after six epochs", expected, rtol=1e-3, atol=1e-5)


def test_trains_to_the_weights_of_the_cpu():
    require_cuda()
    on_gpu, on_cpu = (adapter.weights(clone("discrete", on, n_epochs=1)) for on in (device(), "cpu"))
    # The tolerance allows for a real GPU's order of summing. It is far below one training step, which is about 0.01.
    assert_close(on_gpu, on_cpu, "trained weights", atol=1e-4)


def test_demonstrations_load_from_disk(tmp_path):
    # imitation imports `datasets` only here, so training alone does not show that this dependency works.
    from imitation.data import serialize, types

    observations, actions = demonstrations("discrete", seed=0)
    serialize.save(tmp_path, [types.Trajectory(observations, actions[:-1], infos=None, terminal=True)])

    (loaded,) = serialize.load(tmp_path)
    assert_equal(loaded.obs.tolist(), observations.tolist(), "loaded observations")
    assert_equal(loaded.acts.tolist(), actions[:-1].tolist(), "loaded actions")


def test_policy_without_closed_form_entropy():
    torch.manual_seed(0)
    policy = ActorCriticPolicy(
        OBSERVATION_SPACE,
        ACTION_SPACES["continuous"],
        lambda _: 0.0,
        net_arch=[8],
        use_sde=True,
        squash_output=True,
    )
    trainer = clone("continuous", device(), n_epochs=1, policy=policy)

    observations, actions = demonstrations("continuous", seed=1)
    expected = reference.loss(reference.squashed, adapter.weights(trainer), observations, actions)
    assert_close(adapter.loss(trainer, observations, actions), expected, "loss", rtol=1e-4, atol=1e-5)
