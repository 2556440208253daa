"""Index, split, join and do arithmetic on a TensorDict, as on each of its entries."""

import operator

import adapter
import numpy as np
import pytest
import reference
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from strategies import indices, shapes

from pinproof_cell import Mismatch, assert_close, assert_equal, require

operations = st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv])
# A number that `% len(shape)` turns into a dimension.
axes = st.integers(0, 5)

both_layouts = pytest.mark.parametrize("layout", ["dense", "lazy"])
every_index = pytest.mark.parametrize("kind", ["basic", "array", "mask"])


def made(batch, layout, axis):
    return adapter.to_tensordict(batch, axis % len(batch.shape) if layout == "lazy" else None)


def check(data, expected, what):
    actual = adapter.to_batch(data)
    assert_equal(actual.shape, expected.shape, f"batch size of {what}")
    assert_close(actual.entries, expected.entries, f"entries of {what}", rtol=1e-12, atol=0)


@both_layouts
@every_index
@given(shape=shapes, stack=axes, data=st.data())
def test_index(kind, layout, shape, stack, data):
    batch, index = reference.numbered(shape), data.draw(indices(shape, kind))

    chosen = made(batch, layout, stack)[adapter.to_torch(index)]

    check(chosen, reference.take(batch, reference.positions(batch)[index]), "the selection")


@both_layouts
@every_index
@given(shape=shapes, stack=axes, data=st.data())
def test_assign(kind, layout, shape, stack, data):
    batch, index = reference.numbered(shape), data.draw(indices(shape, kind))
    new = reference.numbered(reference.positions(batch)[index].shape, first=1000)
    changed = made(batch, layout, stack)

    changed[adapter.to_torch(index)] = adapter.to_tensordict(new)

    check(changed, reference.assign(batch, index, new), "the changed batch")


@both_layouts
@given(shape=shapes, stack=axes, axis=axes, size=st.integers(1, 5))
@example(shape=(5, 2), stack=1, axis=0, size=4)
def test_split(layout, shape, stack, axis, size):
    batch, axis = reference.numbered(shape), axis % len(shape)

    pieces = made(batch, layout, stack).split(size, axis)

    expected = reference.split(batch, size, axis)
    assert_equal([tuple(piece.batch_size) for piece in pieces], [due.shape for due in expected], "batch sizes")
    lengths = [piece["reward"].shape[axis] for piece in pieces]
    evenly = [len(chunk) for chunk in torch.arange(shape[axis]).chunk(len(pieces))]
    if lengths == evenly != [due.shape[axis] for due in expected]:
        raise Mismatch(f"entries are cut evenly, against their batch sizes\nlengths: {lengths}")
    for piece, due in zip(pieces, expected):
        check(piece, due, "a piece")


@given(shape=shapes, axis=axes)
def test_join(shape, axis):
    batches, axis = [reference.numbered(shape), reference.numbered(shape, first=1000)], axis % len(shape)
    parts = [adapter.to_tensordict(batch) for batch in batches]

    for join, plain in ((torch.cat, np.concatenate), (torch.stack, np.stack)):
        entries = {key: plain([batch.entries[key] for batch in batches], axis) for key in batches[0].entries}
        check(join(parts, axis), reference.Batch(entries["reward"].shape, entries), join.__name__)


@given(shape=shapes, operation=operations, order=st.permutations(range(3)))
@example(shape=(2,), operation=operator.sub, order=[1, 0, 2])
def test_arithmetic_pairs_entries_by_key(shape, operation, order):
    left, right = reference.numbered(shape), reference.numbered(shape, first=1000)
    reordered = right._replace(entries=dict(list(right.entries.items())[position] for position in order))

    result = operation(adapter.to_tensordict(left), adapter.to_tensordict(reordered))

    check(result, reference.apply(operation, left, right), "the result")


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("operand", ["number", "tensor"])
@given(shape=shapes, operation=operations, number=st.floats(0.5, 9))
@example(shape=(2,), operation=operator.sub, number=1.0)
def test_arithmetic_with(operand, side, shape, operation, number):
    batch = reference.numbered(shape)
    if operand == "tensor":
        require("tensordict>=0.7", "earlier releases do not broadcast a tensor over the batch dimensions")
    if side == "left":
        require("tensordict>=0.7", "earlier releases take no operand on the left")
    other = number if operand == "number" else torch.tensor(number + reference.positions(batch))
    in_order = operation if side == "left" else lambda a, b: operation(b, a)

    result = in_order(other, adapter.to_tensordict(batch))

    # Transposing lines the batch dimensions up with NumPy's broadcasting, which starts from the last.
    expected = reference.apply(lambda entry: in_order(np.asarray(other).T, entry.T).T, batch)
    negated = [np.array_equal(result[key], -entry) for key, entry in expected.entries.items()]
    if operation is operator.sub and all(negated):
        raise Mismatch("the operands of a subtraction are swapped")
    check(result, expected, "the result")


@both_layouts
@given(shape=shapes, stack=axes, times=st.integers(1, 3))
@example(shape=(2,), stack=0, times=2)
def test_repeat(layout, shape, stack, times):
    require("tensordict>=0.7", "earlier releases have no `repeat`")
    batch, repeats = reference.numbered(shape), [times] * len(shape)

    repeated = made(batch, layout, stack).repeat(*repeats)

    check(repeated, reference.take(batch, np.tile(reference.positions(batch), repeats)), "the repeated batch")
