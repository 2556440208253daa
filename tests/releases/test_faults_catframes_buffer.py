"""Silent faults planted in catframes_buffer must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "catframes_buffer-py3.11-tensordict_0.7.2-torch_2.7.1-torchrl_0.7.2"
CARTPOLE_CELL = "catframes_buffer-py3.11-torch_2.7.1-torchrl_0.9.2"


NEXT_STACK_IS_OFF_BY_ONE = """
import workflow

def with_a_late_next_stack(*args, make_buffer=workflow.make_buffer):
    buffer = make_buffer(*args)
    buffer.append_transform(lambda batch: batch.set(("next", "stacked"), batch["stacked"]))
    return buffer

workflow.make_buffer = with_a_late_next_stack
"""

A_STACK_CROSSES_AN_EPISODE_END = """
import workflow

def without_episode_ends(*args, play=workflow.play):
    rollout = play(*args)
    rollout["next", "done"].zero_()
    return rollout

workflow.play = without_episode_ends
"""

STACKS_ARE_STORED = """
import workflow

def storing_stacks(*args, play=workflow.play):
    rollout = play(*args)
    return rollout.set("copy_of_stack", rollout["stacked"])

workflow.play = storing_stacks
"""

A_FRAME_IS_STALE_AFTER_WRAP_AROUND = """
import torchrl.data

class KeepsItsFirstFrame(torchrl.data.LazyTensorStorage):
    def set(self, cursor, data, **options):
        first = self[0]["pixels"].clone() if len(self) else None
        super().set(cursor, data, **options)
        if first is not None:
            self[0]["pixels"].copy_(first)

torchrl.data.LazyTensorStorage = KeepsItsFirstFrame
"""

THE_PICTURE_IS_BLANK = """
import workflow

def blank(*args, play=workflow.play):
    rollout = play(*args)
    for key in ["pixels", "stacked", ("next", "pixels"), ("next", "stacked")]:
        rollout[key].zero_()
    return rollout

workflow.play = blank
"""

# The fault, the check that must catch it, and what that check must say.
FAULTS = {
    "next stack is off by one": (NEXT_STACK_IS_OFF_BY_ONE, "test_sampled_stacks", "sampled stacks"),
    "a stack crosses an episode end": (A_STACK_CROSSES_AN_EPISODE_END, "test_sampled_stacks", "crosses"),
    "stacks are stored": (STACKS_ARE_STORED, "test_sampled_stacks", "images in the storage"),
    "a frame is stale": (A_FRAME_IS_STALE_AFTER_WRAP_AROUND, "test_stacks_after_wrap_around", "values"),
}


@pytest.mark.parametrize(("fault", "check", "complaint"), FAULTS.values(), ids=FAULTS)
def test_fault_is_wrong(planted, fault, check, complaint):
    result = planted("catframes_buffer", fault, cell=CELL, select=check, shrink=False)

    assert result["outcome"] == "wrong"
    assert complaint in result["signature"]
    assert not result["expected"]


def test_blank_rendering_is_wrong(planted):
    result = planted("catframes_buffer", THE_PICTURE_IS_BLANK, cell=CARTPOLE_CELL, select="test_rendered")
    if result["outcome"] == "unsupported":
        pytest.skip("no headless OpenGL")

    assert result["outcome"] == "wrong"
    assert "does not move" in result["signature"]
