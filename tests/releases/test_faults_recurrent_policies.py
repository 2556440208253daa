"""Silent faults planted in recurrent_policies must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "recurrent_policies-py3.11-torch_2.16.0-torchrl_0.15.0"

EPISODE_STARTS_ARE_IGNORED = """
from torchrl.modules import LSTMModule

def unbroken(self, data, forward=LSTMModule.forward):
    data["is_init"].fill_(False)
    return forward(self, data)

patch(LSTMModule, "forward", unbroken)
"""

STORED_STATES_ARE_DROPPED = """
from torchrl.modules import GRUModule

def from_zeros(self, data, forward=GRUModule.forward):
    data["recurrent_state"].zero_()
    return forward(self, data)

patch(GRUModule, "forward", from_zeros)
"""

CELL_STATE_IS_NOT_CARRIED = """
from torchrl.modules import LSTMModule

def forgetful(self, data, forward=LSTMModule.forward):
    forward(self, data)["next", "recurrent_state_c"].zero_()
    return data

patch(LSTMModule, "forward", forgetful)
"""

FAULTS = {
    "test_step_by_step[lstm]": EPISODE_STARTS_ARE_IGNORED,
    "test_whole_sequences[gru]": STORED_STATES_ARE_DROPPED,
    "test_acting_in_an_environment[lstm]": CELL_STATE_IS_NOT_CARRIED,
}


def test_faults_are_wrong(caught):
    assert caught(CELL, FAULTS) == set(FAULTS)
