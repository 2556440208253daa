"""Compares torchrl's advantages and returns, from its loop and from its vectorized form, with the reference."""

import numpy as np
import pytest
import reference
import with_torchrl
from hypothesis import example, given
from strategies import EVERY_ENDING, faint, many_steps, one_step, rollouts

from pinproof_cell import Mismatch, assert_close

pytestmark = pytest.mark.parametrize("form", ["loop", "vectorized"])

SMALLEST_WEIGHT = 1e-7


def cut_off(rollout, gamma, lmbda):
    """The most that the vectorized form loses by cutting its series short, which it does on purpose, for speed.

    It drops each step's weight once the weight after it is below 1e-7 (pytorch/rl issue 365).
    """
    weights = (gamma * lmbda) ** np.arange(1, rollout.reward.shape[1])
    dropped = weights[weights * gamma * lmbda <= SMALLEST_WEIGHT * 1.001]  # The margin is for float32.
    return dropped.sum() * np.abs(reference.errors(rollout, gamma)).max()


def check(form, rollout, discounts):
    estimates = with_torchrl.estimates(rollout, *discounts, vectorized=form == "vectorized")

    atol = 1e-4 + (cut_off(rollout, *discounts) if form == "vectorized" else 0)
    try:
        assert_close(estimates, reference.estimates(rollout, *discounts), "torchrl's estimates", atol=atol)
    except Mismatch as mismatch:
        # One known mistake gets a signature of its own, so that its known issue forgives no other wrong value.
        conflated = rollout._replace(terminated=rollout.terminated | rollout.truncated)
        mistaken = reference.estimates(conflated, *discounts)
        if all(np.allclose(estimates[key], mistaken[key], atol=atol) for key in mistaken):
            raise Mismatch(f"torchrl's estimates take truncation for termination\n{mismatch}") from None
        raise


@given(rollout=rollouts(), discounts=many_steps | faint)
@example(rollout=EVERY_ENDING, discounts=(0.9, 0.8))
@example(rollout=EVERY_ENDING, discounts=(0.01, 0.03))
def test_torchrl_estimates(form, rollout, discounts):
    check(form, rollout, discounts)


@given(rollout=rollouts(), discounts=one_step)
@example(rollout=EVERY_ENDING, discounts=(0.9, 0.0))
def test_torchrl_one_step_estimates(form, rollout, discounts):
    check(form, rollout, discounts)
