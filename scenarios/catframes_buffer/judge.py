"""Compares sampled frame stacks with those of reference.py. Every check of this scenario uses these helpers."""

from __future__ import annotations

from reference import Stacking, Step, rebuildable, stacks_of
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage
from workflow import RAW, STACKED

from pinproof_cell import Mismatch, assert_close, assert_equal


def assert_stacks(rows: TensorDict, steps: list[Step], stacking: Stacking, what: str) -> None:
    """Require each sampled row to hold the current and the next stack of the step whose number it carries."""
    current, following = rows[STACKED], rows["next", STACKED]
    for row, number in enumerate(rows["number"].tolist()):
        actual = {"current": current[row], "next": following[row]}
        # Two pixel values are 1/255 apart; the tolerance only allows for how the division is rounded.
        assert_close({number: actual}, {number: stacks_of(steps[number], stacking)}, what, rtol=1e-6)


def assert_sample(batch: TensorDict, size: int, steps: list[Step], stacking: Stacking, capacity: int) -> None:
    assert_equal(list(batch.shape), [size], "size of the sample")
    if strays := sorted(set(batch["number"].tolist()) - set(rebuildable(steps, stacking, capacity))):
        raise Mismatch(f"sampled a stack that crosses an episode's start or the oldest step\nsteps {strays}")
    assert_stacks(batch, steps, stacking, "sampled stacks")


def assert_only_raw_frames_stored(storage: LazyTensorStorage, steps: list[Step]) -> None:
    kept = min(len(steps), storage.max_size)
    assert_equal(len(storage), kept, "length of the storage")
    stored = storage[:kept]
    # Any entry that has more than one axis for each step counts as an image, whatever its key.
    images = {key for key, value in stored.items(True, True) if value.ndim > 2}
    assert_equal(sorted(images, key=str), sorted([RAW, ("next", RAW)], key=str), "images in the storage")
    current, following = stored[RAW], stored["next", RAW]
    for number in range(len(steps) - kept, len(steps)):
        slot = number % storage.max_size
        actual = {"current": current[slot], "next": following[slot]}
        expected = {"current": steps[number].frame, "next": steps[number].next_frame}
        assert_equal({number: actual}, {number: expected}, "stored frames")
