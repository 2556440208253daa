"""Silent faults planted in collectors must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "collectors-py3.11-torch_2.16.0-torchrl_0.15.0"

ONE_END_RESETS_ALL_ENVIRONMENTS = """
from torchrl.envs import SerialEnv

patch(SerialEnv, "maybe_reset", lambda self, data: self.reset() if data["done"].any() else data)
"""

# The workers share the memory of the policy that they are given, so only a copy of it can go stale.
WORKERS_KEEP_OLD_WEIGHTS = """
from copy import deepcopy
from torchrl.collectors import MultiSyncCollector

def with_a_copy(self, envs, policy, start=MultiSyncCollector.__init__, **options):
    start(self, envs, deepcopy(policy), **options)

patch(MultiSyncCollector, "__init__", with_a_copy)
"""

EPISODES_KEEP_THEIR_ID = """
from torchrl.collectors import Collector

patch(Collector, "_update_traj_ids", lambda self, data: None)
"""

FAULTS = {
    "test_rollout[serial]": ONE_END_RESETS_ALL_ENVIRONMENTS,
    "test_collector_with_workers": WORKERS_KEEP_OLD_WEIGHTS,
    "test_collector[parallel]": EPISODES_KEEP_THEIR_ID,
}


def test_faults_are_wrong(caught):
    assert caught(CELL, FAULTS) == set(FAULTS)
