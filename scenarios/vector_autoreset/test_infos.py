"""The infos of the single environments must reach the user of a vector environment."""

from functools import partial

import adapter
import gymnasium
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from pinproof_cell import assert_equal

whole, fractional = st.integers(-9, 9), st.floats(-9, 9)


class Scored(adapter.ScriptedEnv):
    def __init__(self, score):
        super().__init__(0, [(9, "truncated")])
        self.info = {} if score is None else {"score": score}

    def step(self, action):
        return (*super().step(action)[:4], self.info)


def batched(scores):
    envs = gymnasium.vector.SyncVectorEnv([partial(Scored, score) for score in scores])
    envs.reset()
    info = envs.step(np.zeros(len(scores), int))[4]
    return [score.item() if present else None for score, present in zip(info["score"], info["_score"])]


@given(st.one_of(st.lists(st.none() | kind, min_size=1, max_size=4) for kind in (whole, fractional)).filter(any))
def test_infos(scores):
    assert_equal(batched(scores), scores, "scores")


@given(whole, st.lists(fractional, min_size=1, max_size=3))
@example(0, [0.5])
def test_infos_of_mixed_types(first, others):
    scores = [first, *others]

    actual = batched(scores)

    assert_equal([*map(int, actual)], [*map(int, scores)], "whole parts of the scores")
    assert_equal(actual, scores, "fractions of the scores")
