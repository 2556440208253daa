"""Silent faults planted in prioritized_replay must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "prioritized_replay-py3.11-torch_2.1.0-torchrl_0.2.1"

A_TENTH_OF_DRAWS_IS_UNIFORM = """
import numpy as np
import adapter

def diluted(buffer, draws, sample=adapter.sample):
    items, weights = sample(buffer, draws)
    items[::10] = np.random.randint(len(buffer), size=len(items[::10]))
    return items, weights

adapter.sample = diluted
"""

WEIGHTS_BELONG_TO_OTHER_DRAWS = """
import numpy as np
import adapter

def misaligned(buffer, draws, sample=adapter.sample):
    items, weights = sample(buffer, draws)
    return items, np.roll(weights, 1)

adapter.sample = misaligned
"""

NEW_ITEMS_GET_PRIORITY_ONE = """
from torchrl.data import PrioritizedReplayBuffer

def add_at_one(self, item, add=PrioritizedReplayBuffer.add):
    self.update_priority(add(self, item), 1.0)

PrioritizedReplayBuffer.add = add_at_one
"""

FAULTS = {
    "a tenth of draws is uniform": (A_TENTH_OF_DRAWS_IS_UNIFORM, "test_frequencies_follow_priorities"),
    "weights belong to other draws": (WEIGHTS_BELONG_TO_OTHER_DRAWS, "test_weights_undo_the_bias"),
    "new items get priority 1": (NEW_ITEMS_GET_PRIORITY_ONE, "test_new_items_get_the_highest_priority"),
}


@pytest.mark.parametrize(("fault", "check"), FAULTS.values(), ids=FAULTS)
def test_fault_is_wrong(planted, fault, check):
    result = planted("prioritized_replay", fault, cell=CELL, select=check)

    assert {ran["outcome"] for ran in result["checks"]} == {"wrong"}
    assert result["outcome"] == "wrong"
    assert not result["expected"]
