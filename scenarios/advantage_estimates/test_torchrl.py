"""Compares torchrl's advantages and returns, from its loop and from its vectorized form, with the reference."""

import pytest
import reference
import with_torchrl
from hypothesis import example, given
from strategies import EVERY_ENDING, faint, many_steps, one_step, rollouts

from pinproof_cell import assert_close

pytestmark = pytest.mark.parametrize("form", ["loop", "vectorized"])


def check(form, rollout, discounts):
    estimates = with_torchrl.estimates(rollout, *discounts, vectorized=form == "vectorized")

    assert_close(estimates, reference.estimates(rollout, *discounts), "torchrl's estimates", atol=1e-4)


@given(rollout=rollouts(), discounts=many_steps)
@example(rollout=EVERY_ENDING, discounts=(0.9, 0.8))
def test_torchrl_estimates(form, rollout, discounts):
    check(form, rollout, discounts)


# Discounts at and near 0 have separate checks, so that their known failures cannot hide a wrong value elsewhere.
@given(rollout=rollouts(), discounts=faint)
@example(rollout=EVERY_ENDING, discounts=(0.01, 0.03))
def test_torchrl_faintly_discounted_estimates(form, rollout, discounts):
    check(form, rollout, discounts)


@given(rollout=rollouts(), discounts=one_step)
@example(rollout=EVERY_ENDING, discounts=(0.9, 0.0))
def test_torchrl_one_step_estimates(form, rollout, discounts):
    check(form, rollout, discounts)
