"""A replay buffer and a memory-mapped TensorDict, saved in one cell, come back whole in every other."""

import adapter
import reference
from tensordict import TensorDict
from torchrl.data import LazyMemmapStorage, ReplayBuffer

from pinproof_cell import Mismatch, assert_equal, reads, require, writes

CAPACITY = 8
# More steps are added than the buffer holds, so that the saved cursor is in the middle of the ring.
SAVED = 11


def empty_buffer():
    require("torchrl>=0.3", "dumps and loads came later")
    return ReplayBuffer(storage=LazyMemmapStorage(CAPACITY))


def add(buffer, start, stop):
    buffer.extend(adapter.to_tensordict(reference.steps(range(start, stop))))


def assert_rows(rows, numbers, what):
    found, expected = adapter.to_arrays(rows), reference.steps(numbers)
    # One known loss gets a signature of its own, so that its known issue forgives no other missing or wrong entry.
    flat = {key: value for key, value in expected.items() if "." not in key}
    if found.keys() == flat.keys():
        assert_equal(found, flat, what)
        raise Mismatch(f"the nested entries are missing\n{what} lack {sorted(expected.keys() - flat.keys())}")
    assert_equal(found, expected, what)


def assert_holds(buffer, added, what):
    assert_equal(len(buffer), CAPACITY, f"length {what}")
    assert_rows(buffer[:], reference.ring(CAPACITY, added), f"rows {what}")


@writes
def test_save_buffer(files):
    buffer = empty_buffer()
    add(buffer, 0, 6)
    add(buffer, 6, SAVED)
    buffer.dumps(files / "buffer")
    assert_holds(buffer, SAVED, "after saving")


@reads(test_save_buffer)
def test_load_buffer(files):
    buffer = empty_buffer()
    buffer.loads(files / "buffer")
    assert_holds(buffer, SAVED, "after loading")

    add(buffer, SAVED, SAVED + 2)
    assert_holds(buffer, SAVED + 2, "after adding to the loaded buffer")


@writes
def test_save_tensordict(files):
    mapped = adapter.to_tensordict(reference.steps(range(5))).memmap_(str(files / "steps"))
    assert_rows(mapped, range(5), "rows after saving")


@reads(test_save_tensordict)
def test_load_tensordict(files):
    loaded = TensorDict.load_memmap(str(files / "steps"))
    assert_equal(list(loaded.batch_size), [5], "batch size")
    assert_rows(loaded, range(5), "rows")
