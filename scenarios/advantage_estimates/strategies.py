"""The rollouts and discounts that both libraries are given."""

from __future__ import annotations

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from reference import Rollout

positive = st.sampled_from([0.99, 0.95, 1.0]) | st.integers(1, 100).map(lambda percent: percent / 100)
# Pairs of gamma and lambda fall into three groups by their product: at least 0.005, less than that, and exactly 0.
many_steps = st.tuples(positive, positive).filter(lambda pair: pair[0] * pair[1] >= 0.005)
faint = st.integers(1, 49).flatmap(
    lambda one: st.integers(1, 49 // one).flatmap(lambda other: st.permutations([one / 100, other / 100]).map(tuple))
)
one_step = st.tuples(positive, st.just(0.0)) | st.tuples(st.just(0.0), positive | st.just(0.0))


@st.composite
def rollouts(draw: st.DrawFn) -> Rollout:
    envs, steps = draw(st.integers(1, 3)), draw(st.integers(1, 12))

    def table(elements: st.SearchStrategy, dtype: type, columns: int = steps) -> np.ndarray:
        return draw(arrays(dtype, (envs, columns), elements=elements, fill=st.nothing()))

    numbers = st.integers(-40, 40).map(lambda eighths: eighths / 8)
    seldom = st.sampled_from([False, False, False, False, True])
    terminated, truncated = table(seldom, bool), table(seldom, bool)
    values = table(numbers, np.float32, steps + 1)
    # Within an episode, the next state of one step is the state of the step after it.
    next_value = np.where(terminated | truncated, table(numbers, np.float32), values[:, 1:])
    return Rollout(table(numbers, np.float32), values[:, :-1], next_value, terminated, truncated)


# Here one episode terminates, one is truncated, one is both, and one is cut short by the end of the rollout.
EVERY_ENDING = Rollout(
    reward=np.float32([[1, 2, -1, 3, 1, 2, 4]]),
    value=np.float32([[1, 2, 3, 4, 5, 1, 2]]),
    next_value=np.float32([[2, -3, 4, -2, -1, 2, 3]]),
    terminated=np.bool_([[0, 1, 0, 0, 1, 0, 0]]),
    truncated=np.bool_([[0, 0, 0, 1, 1, 0, 0]]),
)
