"""The comparisons that checks use: a difference is never missed, and the first one is named."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pinproof_cell import Mismatch, assert_close, assert_equal

NAN = float("nan")


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(arrays.arrays(st.sampled_from(["u1", "i8", "f2", "f8"]), arrays.array_shapes()), st.data())
def test_one_flipped_bit_is_found_at_its_index(array, data):
    assert_equal({"a": [array.copy()]}, {"a": [array]}, "batch")
    index = tuple(data.draw(st.integers(0, size - 1)) for size in array.shape)
    changed = array.copy()
    changed.view(f"u{array.itemsize}")[index] ^= 1
    with pytest.raises(Mismatch) as mismatch:
        assert_equal({"a": [changed]}, {"a": [array]}, "batch")
    assert f"at ['a'][0]{list(index)}: got" in str(mismatch.value)


@pytest.mark.parametrize(
    ("actual", "expected", "aspect"),
    [
        ({"a": 1, "b": 2}, {"a": 1}, "keys"),
        ([1], [1, 1], "length"),
        ("ab", ["a", "b"], "type"),
        (np.zeros((1, 2)), np.zeros(2), "shape"),
        (np.zeros(0), [0.0], "shape"),
        (np.zeros(2, "f4"), np.zeros(2, "f8"), "dtype"),
        (np.array(0.0), np.array(-0.0), "values"),
        (np.array([1, 2]), [1, 3], "values"),
        (None, 0, "values"),
    ],
)
def test_equal_notices(actual, expected, aspect):
    with pytest.raises(Mismatch, match=f"^it: {aspect} not as in the reference"):
        assert_equal(actual, expected, "it")


@pytest.mark.parametrize("wrap", [float, np.float32, lambda value: np.full(3, value)])
def test_close_holds_to_its_tolerance_and_never_accepts_nan(wrap):
    assert_close(wrap(100.9), wrap(100), "it", rtol=0.01)
    for actual, expected in ((101.1, 100), (NAN, 100), (1, float("inf")), (NAN, NAN)):
        with pytest.raises(Mismatch):
            assert_close(wrap(actual), wrap(expected), "it", rtol=0.01)
