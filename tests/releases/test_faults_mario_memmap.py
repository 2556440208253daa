"""Silent faults planted in mario_memmap must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "mario_memmap-py3.11-tensordict_0.2.1-torch_2.1.0-torchrl_0.2.1"
EMULATOR_CELL = "mario_memmap-py3.11-gym-super-mario-bros_7.4.0-torch_2.7.1-torchrl_0.9.2"


STATES_ARE_SWAPPED = """
import adapter

def swapped(step, batch_size, to_tensordict=adapter.to_tensordict):
    return to_tensordict({**step, "state": step["next_state"], "next_state": step["state"]}, batch_size)

adapter.to_tensordict = swapped
"""

SLOTS_ARE_SHIFTED = """
import adapter

def shifted(batch, slots_of=adapter.slots_of):
    return [max(slot - 1, 0) for slot in slots_of(batch)]

adapter.slots_of = shifted
"""

A_ROW_IS_STALE_AFTER_WRAP_AROUND = """
import torchrl.data

class KeepsItsFirstRow(torchrl.data.LazyMemmapStorage):
    def set(self, cursor, data):
        if not (isinstance(cursor, int) and cursor == 0 and len(self) > 0):
            super().set(cursor, data)

torchrl.data.LazyMemmapStorage = KeepsItsFirstRow
"""

NOTHING_IS_ON_DISK = """
import torchrl.data

torchrl.data.LazyMemmapStorage = lambda capacity, scratch_dir: torchrl.data.LazyTensorStorage(capacity)
"""

A_SCREEN_TOO_FEW_IS_SKIPPED = """
import emulator

def step_three_screens(self, action):
    outcomes = [self.env.step(action) for _ in range(emulator.SKIP - 1)]
    return outcomes[-1]

emulator.HoldButtons.step = step_three_screens
"""

PLAIN, MACHINE = "test_cache_and_recall", "test_memory_is_a_ring_on_disk"
FAULTS = {
    "states are swapped": (STATES_ARE_SWAPPED, [PLAIN]),
    "slots are shifted": (SLOTS_ARE_SHIFTED, [PLAIN]),
    "a row is stale after wrap-around": (A_ROW_IS_STALE_AFTER_WRAP_AROUND, [PLAIN, MACHINE]),
    "nothing is on disk": (NOTHING_IS_ON_DISK, [PLAIN, MACHINE]),
}


def outcomes(result, checks):
    by_name = {check["name"].partition("::")[2]: check["outcome"] for check in result["checks"]}
    return [by_name[check] for check in checks]


@pytest.mark.parametrize(("fault", "checks"), FAULTS.values(), ids=FAULTS)
def test_fault_is_wrong(planted, fault, checks):
    result = planted("mario_memmap", fault, cell=CELL, select=" or ".join(checks), shrink=False)

    assert outcomes(result, checks) == ["wrong"] * len(checks)
    assert result["outcome"] == "wrong"
    assert not result["expected"]


def test_fault_in_the_real_game_is_wrong(planted):
    result = planted("mario_memmap", A_SCREEN_TOO_FEW_IS_SKIPPED, cell=EMULATOR_CELL, select="test_play")

    assert result["outcome"] == "wrong"
    assert "preprocessed states" in result["signature"]
