"""Batch shapes, and the indices on which NumPy and torch agree."""

from __future__ import annotations

from typing import Any

import numpy as np
from hypothesis import strategies as st

shapes = st.lists(st.integers(1, 5), min_size=1, max_size=3).map(tuple)


def slices(size: int) -> st.SearchStrategy[slice]:
    """Slices that choose at least one position. torch refuses a negative step."""
    return st.builds(slice, st.none() | st.integers(-size, size - 1), st.none(), st.integers(1, 2))


@st.composite
def indices(draw: Any, shape: tuple[int, ...], kind: str) -> tuple:
    """An index of integers and slices, or of slices and one array. No position is chosen twice."""
    if kind == "basic":
        parts = [draw(st.integers(-size, size - 1) | slices(size)) for size in shape]
    else:
        parts = [draw(slices(size)) for size in shape]
        axis = draw(st.integers(0, len(shape) - 1))
        chosen = np.array(draw(st.lists(st.integers(0, shape[axis] - 1), min_size=1, unique=True)))
        parts[axis] = chosen if kind == "array" else np.isin(np.arange(shape[axis]), chosen)
    if draw(st.booleans()):
        start = draw(st.integers(0, len(parts) - 1))
        parts[start : start + 1] = [Ellipsis]
    return tuple(parts)
