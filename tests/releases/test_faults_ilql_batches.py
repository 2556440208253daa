"""Silent faults planted in ilql_batches must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "ilql_batches-py3.11-numpy_1.26.4-tensordict_0.2.1-torch_2.1.0-torchrl_0.2.1-torchtyping_0.1.4-typeguard_2.13.3"

INDICES_ARE_SHIFTED = """
import workflow

def shifted(*args, build=workflow.elements):
    elements = build(*args)
    for element in elements:
        element.actions_ixs = (element.actions_ixs - 1).clamp(min=0)
    return elements

workflow.elements = shifted
"""

PADDING_IS_ON_THE_LEFT = """
import workflow

def pad_left(rows, batch_first, pad=workflow.pad_sequence):
    return pad([row.flip(0) for row in rows], batch_first=batch_first).flip(1)

workflow.pad_sequence = pad_left
"""

REWARDS_COME_FROM_ANOTHER_ROW = """
import workflow

def mixed(batch, draws, replay=workflow.through_replay_buffer):
    rows, sample = replay(batch, draws)
    sample.rewards = sample.rewards.roll(1, 0)
    return rows, sample

workflow.through_replay_buffer = mixed
"""

# typeguard alone sees that a field is a tensor, and nothing of its shape.
SHAPES_GO_UNCHECKED = """
import torchtyping

torchtyping.patch_typeguard = lambda: None
"""

FAULTS = {
    "indices are shifted": (INDICES_ARE_SHIFTED, "test_indices_point or test_elements_follow"),
    "padding is on the left": (PADDING_IS_ON_THE_LEFT, "test_loader_pads_batches"),
    "rewards come from another row": (REWARDS_COME_FROM_ANOTHER_ROW, "test_replay_buffer"),
    "shapes go unchecked": (SHAPES_GO_UNCHECKED, "test_run_time_check_refuses"),
}


@pytest.mark.parametrize(("fault", "check"), FAULTS.values(), ids=FAULTS)
def test_fault_is_wrong(planted, fault, check):
    result = planted("ilql_batches", fault, cell=CELL, select=check)

    assert {ran["outcome"] for ran in result["checks"]} == {"wrong"}
    assert result["outcome"] == "wrong"
    assert not result["expected"]
