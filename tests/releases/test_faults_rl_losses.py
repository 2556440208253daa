"""Silent faults planted in rl_losses must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "rl_losses-py3.11-torch_2.16.0-torchrl_0.15.0"

DOUBLE_DQN_IS_IGNORED = """
from torchrl.objectives import DQNLoss

def single(self, data, forward=DQNLoss.forward):
    self.double_dqn = False
    return forward(self, data)

patch(DQNLoss, "forward", single)
"""

PPO_CLIPS_ONLY_FROM_ABOVE = """
from torchrl.objectives import ClipPPOLoss

patch(ClipPPOLoss, "_clip_bounds", property(lambda self: (-99.0, float(self.clip_epsilon.log1p()))))
"""

TIME_LIMITS_TERMINATE = """
from torchrl.objectives import SACLoss

def merged(self, data, forward=SACLoss.forward):
    return forward(self, data.set(("next", "terminated"), data["next", "done"]))

patch(SACLoss, "forward", merged)
"""

FAULTS = {
    "test_dqn[double-categorical]": DOUBLE_DQN_IS_IGNORED,
    "test_ppo": PPO_CLIPS_ONLY_FROM_ABOVE,
    "test_sac_losses": TIME_LIMITS_TERMINATE,
}


def test_faults_are_wrong(caught):
    assert caught(CELL, FAULTS) == set(FAULTS)
