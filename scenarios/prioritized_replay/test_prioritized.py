"""Sample torchrl's prioritized replay buffer, and compare frequencies and weights with the formula."""

import importlib

import adapter
import numpy as np
import reference
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torchrl.data import LazyTensorStorage, PrioritizedReplayBuffer

from pinproof_cell import Mismatch, assert_close, assert_equal

DRAWS = 50_000

priority_lists = st.lists(st.floats(0.01, 100), min_size=1, max_size=12)
alphas = st.floats(0.1, 1)
betas = st.floats(0, 1)
spare_slots = st.integers(0, 4)


def filled(priorities, capacity, alpha, beta=1.0):
    """A buffer of the items 0, 1, 2... with these priorities."""
    storage = LazyTensorStorage(capacity)
    buffer = PrioritizedReplayBuffer(alpha=alpha, beta=beta, eps=reference.EPSILON, storage=storage)
    slots = buffer.extend(torch.arange(len(priorities)))
    buffer.update_priority(slots, torch.tensor(priorities))
    return buffer


def counted(drawn, items):
    counts = np.array([np.sum(drawn == item) for item in items])
    assert_equal(int(counts.sum()), DRAWS, "draws that are items of the buffer")
    return counts


def fit(counts, probability):
    return np.all(np.abs(counts - DRAWS * probability) <= reference.allowed_deviation(probability, DRAWS))


def check_frequencies(drawn, items, probability, problem):
    counts = counted(drawn, items)
    if not fit(counts, probability):
        shares = "\n".join(
            f"item {item}: drawn {count / DRAWS:.2%} of the time, {due:.2%} due"
            for item, count, due in zip(items, counts, probability)
        )
        raise Mismatch(f"{problem}\n{shares}")


def test_compiled_extension_loads():
    # torchrl turns a failure here into a warning, so only a direct import shows the linker's error.
    tree = importlib.import_module("torchrl._torchrl").SumSegmentTreeFp32(4)
    tree[0], tree[2] = 1.5, 2.0

    assert_equal(tree.query(0, 4), 3.5, "sum of the segment tree")


@given(priority_lists, spare_slots, alphas)
def test_frequencies_follow_priorities(priorities, spare, alpha):
    drawn, _ = adapter.sample(filled(priorities, len(priorities) + spare, alpha), DRAWS)

    probability = reference.probabilities(priorities, alpha)
    check_frequencies(drawn, range(len(priorities)), probability, "frequencies not as in the reference")


@given(priority_lists, spare_slots, alphas, betas)
def test_weights_undo_the_bias(priorities, spare, alpha, beta):
    drawn, weights = adapter.sample(filled(priorities, len(priorities) + spare, alpha, beta), 256)

    assert_close(weights, reference.weights(priorities, alpha, beta)[drawn], "importance weights")


@given(priority_lists, spare_slots, alphas, st.integers(1, 6))
@example(priorities=[10_000.0], spare=1, alpha=0.5, added=1)
def test_new_items_get_the_highest_priority(priorities, spare, alpha, added):
    capacity = len(priorities) + spare
    buffer = filled(priorities, capacity, alpha)
    for item in len(priorities) + torch.arange(added):
        buffer.add(item)

    drawn, _ = adapter.sample(buffer, DRAWS)

    highest = reference.highest(priorities)
    items, expected = reference.after_adding(priorities, capacity, [highest] * added)
    # One known mistake gets a signature of its own, so that its known issue forgives no other wrong frequency.
    _, mistaken = reference.after_adding(priorities, capacity, [highest**alpha] * added)
    is_mistaken = fit(counted(drawn, items), reference.probabilities(mistaken, alpha))
    problem = "alpha is applied twice to new items" if is_mistaken else "new items not drawn as in the reference"
    check_frequencies(drawn, items, reference.probabilities(expected, alpha), problem)
