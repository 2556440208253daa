"""Compares the advantages and returns that stable-baselines3's PPO trains on with the reference."""

import reference
import with_sb3
from hypothesis import example, given
from strategies import EVERY_ENDING, faint, many_steps, one_step, rollouts

from pinproof_cell import assert_close


@given(rollout=rollouts(), discounts=many_steps | faint | one_step)
@example(rollout=EVERY_ENDING, discounts=(0.9, 0.8))
def test_sb3_estimates(rollout, discounts):
    estimates = with_sb3.estimates(rollout, *discounts)

    assert_close(estimates, reference.estimates(rollout, *discounts), "PPO's estimates", atol=1e-4)
