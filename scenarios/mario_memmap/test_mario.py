"""The replay memory of PyTorch's Mario tutorial: cache every step to disk, recall batches of 32."""

import adapter
import numpy as np
import torch
from judge import assert_on_disk, assert_recalled
from reference import RingBuffer
from torchrl.data import LazyMemmapStorage, TensorDictReplayBuffer

from pinproof_cell import assert_equal, seed

CAPACITY = 8
BATCH_SIZE = 32


def random_step(rng):
    return {
        "state": rng.random((4, 84, 84), dtype=np.float32),
        "next_state": rng.random((4, 84, 84), dtype=np.float32),
        "action": rng.integers(2, size=1),
        "reward": rng.standard_normal(1, dtype=np.float32),
        "done": rng.random(1) < 0.5,
    }


def cache_and_recall(storage):
    torch.manual_seed(seed())
    rng = np.random.default_rng(seed())
    memory = TensorDictReplayBuffer(storage=storage)
    ring = RingBuffer(CAPACITY)

    # The steps fill the memory two and a half times, so it is sampled while filling, when full, and after wrapping.
    recalled_slots = set()
    for _ in range(5):
        for _ in range(CAPACITY // 2):
            step = random_step(rng)
            memory.add(adapter.to_tensordict(step, batch_size=[]))
            ring.add(step)
        assert_equal(len(memory), len(ring), "length of the memory")

        for _ in range(2):
            batch = memory.sample(BATCH_SIZE)
            assert_recalled(batch, BATCH_SIZE, ring)
            recalled_slots.update(adapter.slots_of(batch))

    # A uniform sampler misses one of 8 slots in 256 draws about once in 10**14 runs.
    assert_equal(sorted(recalled_slots), list(range(CAPACITY)), "slots that are ever recalled")
    return ring


def test_cache_and_recall(tmp_path):
    storage = LazyMemmapStorage(CAPACITY, scratch_dir=tmp_path)
    assert_on_disk(tmp_path, cache_and_recall(storage))


def test_default_storage_folder():
    """The tutorial names no folder, so the library chooses where the files go."""
    cache_and_recall(LazyMemmapStorage(CAPACITY))
