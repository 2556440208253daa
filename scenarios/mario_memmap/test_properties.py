"""Any sequence of adds, extends and samples, over any shapes and dtypes, agrees with the ring buffer."""

import math
import tempfile
from pathlib import Path

import adapter
import numpy as np
import torch
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from judge import assert_on_disk, assert_recalled
from reference import RingBuffer, stack
from torchrl.data import LazyMemmapStorage, TensorDictReplayBuffer

from pinproof_cell import assert_equal

KEYS = ["state", "next_state", "action", "reward", "done"]
DTYPES = ["float32", "uint8", "bool", "int64", "float64", "float16", "int32", "int16", "int8"]
SHAPES = st.lists(st.integers(1, 4), max_size=3).map(tuple)
LAYOUTS = st.dictionaries(st.sampled_from(KEYS), st.tuples(SHAPES, st.sampled_from(DTYPES)), min_size=1)


def random_bits(rng, shape, dtype):
    """Draw any bit pattern, so that floats include NaNs with payloads and subnormals."""
    if dtype == "bool":
        return rng.integers(2, size=shape, dtype=bool)
    return np.frombuffer(rng.bytes(math.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)


class ReplayMemory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)

    def teardown(self):
        self.memory = None
        self.scratch.cleanup()

    @initialize(capacity=st.integers(1, 8), layout=LAYOUTS, seed=st.integers(0, 2**16))
    def create(self, capacity, layout, seed):
        torch.manual_seed(seed)
        self.rng = np.random.default_rng(seed)
        self.layout = layout
        self.memory = TensorDictReplayBuffer(storage=LazyMemmapStorage(capacity, scratch_dir=self.folder))
        self.ring = RingBuffer(capacity)

    def next_step(self):
        step = {key: random_bits(self.rng, shape, dtype) for key, (shape, dtype) in self.layout.items()}
        self.ring.add(step)
        return step

    @rule()
    def add(self):
        self.memory.add(adapter.to_tensordict(self.next_step(), batch_size=[]))

    @rule(count=st.integers(1, 10))
    def extend(self, count):
        steps = stack([self.next_step() for _ in range(count)])
        self.memory.extend(adapter.to_tensordict(steps, batch_size=[count]))

    @rule(beyond=st.integers(0, 2))
    def wrap_around(self, beyond):
        """Extend exactly to the last slot, or just past it."""
        self.extend(self.ring.capacity - self.ring.written % self.ring.capacity + beyond)

    @precondition(lambda self: len(self.ring) > 0)
    @rule(size=st.integers(1, 12))
    def sample(self, size):
        assert_recalled(self.memory.sample(size), size, self.ring)

    @invariant()
    def holds_what_the_ring_holds(self):
        assert_equal(len(self.memory), len(self.ring), "length of the memory")
        if len(self.ring) > 0:
            stored = self.memory[torch.arange(len(self.ring))]
            assert_equal(adapter.to_arrays(stored), self.ring.contents(), "stored steps")
            assert_on_disk(self.folder, self.ring)


def test_memory_is_a_ring_on_disk():
    run_state_machine_as_test(ReplayMemory, settings=settings())
