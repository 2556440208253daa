"""Compares a replay buffer with the ring buffer of reference.py. Every check of this scenario uses these helpers."""

from __future__ import annotations

from pathlib import Path

import adapter
import numpy as np
from reference import RingBuffer
from tensordict import TensorDict

from pinproof_cell import Mismatch, assert_equal


def assert_recalled(batch: TensorDict, size: int, ring: RingBuffer) -> None:
    """Each row of a sample is, bit for bit, the step that its slot should hold."""
    slots = adapter.slots_of(batch)
    assert_equal(len(slots), size, "size of the recalled batch")
    if unwritten := sorted(set(slots) - set(ring.slots)):
        raise Mismatch(f"recalled a slot that was never written\nslots {unwritten}, with {len(ring)} written")
    assert_equal(adapter.to_arrays(batch), ring.batch(slots), "recalled steps")


def assert_on_disk(folder: Path, ring: RingBuffer) -> None:
    """The storage's files, read without the library, hold the ring's contents."""
    for key, expected in ring.contents().items():
        files = adapter.files_of(key, folder)
        if len(files) != 1:
            raise Mismatch(f"a key is not backed by one file in the scratch folder\n{key!r} has {files}")
        size = ring.capacity * expected[0].nbytes
        assert_equal({key: files[0].stat().st_size}, {key: size}, "size of the file on disk")
        stored = np.fromfile(files[0], dtype=expected.dtype, count=expected.size).reshape(expected.shape)
        assert_equal({key: stored}, {key: expected}, "steps on disk")
