"""torchrl's advantages and returns, by its loop and by its vectorized form, against the reference."""

import pytest
import reference
import with_torchrl
from hypothesis import example, given
from strategies import EVERY_ENDING, many_steps, one_step, rollouts

from pinproof_cell import assert_close

pytestmark = pytest.mark.parametrize("form", ["loop", "vectorized"])


def check(form, rollout, discounts):
    estimates = with_torchrl.estimates(rollout, *discounts, vectorized=form == "vectorized")

    assert_close(estimates, reference.estimates(rollout, *discounts), "torchrl's estimates", atol=1e-4)


@given(rollout=rollouts(), discounts=many_steps)
@example(rollout=EVERY_ENDING, discounts=(0.9, 0.8))
def test_torchrl_estimates(form, rollout, discounts):
    check(form, rollout, discounts)


# A check of its own, so that the known failure at 0 cannot hide a wrong value elsewhere.
@given(rollout=rollouts(), discounts=one_step)
@example(rollout=EVERY_ENDING, discounts=(0.9, 0.0))
def test_torchrl_one_step_estimates(form, rollout, discounts):
    check(form, rollout, discounts)
