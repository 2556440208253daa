"""Silent faults planted in advantage_estimates must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "advantage_estimates-py3.11-stable-baselines3_2.2.1-torch_2.1.0-torchrl_0.3.0"

TRUNCATION_IS_TERMINATION = """
import with_sb3

def conflated(rollout, *discounts, estimates=with_sb3.estimates):
    return estimates(rollout._replace(terminated=rollout.terminated | rollout.truncated), *discounts)

with_sb3.estimates = conflated
"""

THE_SUM_CROSSES_A_TRUNCATION = """
import with_torchrl

def unbroken(rollout, *discounts, vectorized, estimates=with_torchrl.estimates):
    return estimates(rollout._replace(truncated=rollout.terminated), *discounts, vectorized)

with_torchrl.estimates = unbroken
"""

GAMMA_AND_LAMBDA_ARE_SWAPPED = """
import with_torchrl

def swapped(rollout, gamma, lmbda, vectorized, estimates=with_torchrl.estimates):
    return estimates(rollout, lmbda, gamma, vectorized)

with_torchrl.estimates = swapped
"""

FAULTS = {
    "truncation is termination": (TRUNCATION_IS_TERMINATION, "test_sb3_estimates"),
    "the sum crosses a truncation": (THE_SUM_CROSSES_A_TRUNCATION, "test_torchrl_estimates"),
    "gamma and lambda are swapped": (GAMMA_AND_LAMBDA_ARE_SWAPPED, "test_torchrl_estimates"),
}


@pytest.mark.parametrize(("fault", "check"), FAULTS.values(), ids=FAULTS)
def test_fault_is_wrong(planted, fault, check):
    result = planted("advantage_estimates", fault, cell=CELL, select=check)

    assert {ran["outcome"] for ran in result["checks"]} == {"wrong"}
    assert result["outcome"] == "wrong"
    assert not result["expected"]
