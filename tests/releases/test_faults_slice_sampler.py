"""Silent faults planted in slice_sampler must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "slice_sampler-py3.11-torch_2.16.0-torchrl_0.15.0"

LAST_WINDOW_IS_NEVER_DRAWN = """
from torchrl.data import SliceSampler

def shortened(self, storage, find=SliceSampler._get_stop_and_length):
    start, stop, lengths = find(self, storage)
    return start, stop, (lengths - 1).clamp_min(self.slice_len)

patch(SliceSampler, "_get_stop_and_length", shortened)
"""

WRITE_CURSOR_IS_IGNORED = """
from torchrl.data import SliceSampler

def without_cursor(self, find=SliceSampler._find_start_stop_traj, **options):
    return find(self, **{**options, "cursor": None})

patch(SliceSampler, "_find_start_stop_traj", without_cursor)
"""

EPISODES_ARE_DRAWN_WITH_REPLACEMENT = """
from torchrl.data import SliceSampler, SliceSamplerWithoutReplacement

patch(SliceSamplerWithoutReplacement, "sample", SliceSampler.sample)
"""

FAULTS = {
    "test_buffer_with_room[episode_ids]": LAST_WINDOW_IS_NEVER_DRAWN,
    "test_ring_that_has_wrapped[done_flags]": WRITE_CURSOR_IS_IGNORED,
    "test_without_replacement": EPISODES_ARE_DRAWN_WITH_REPLACEMENT,
}


def test_faults_are_wrong(caught):
    assert caught(CELL, FAULTS) == set(FAULTS)
