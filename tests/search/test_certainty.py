"""Over random flaky histories, the repeats keep a search from naming the wrong release."""

import math
import random
from functools import partial

import pytest

from pinproof.search.budget import Budget
from pinproof.search.flakiness.jury import Jury
from pinproof.search.flakiness.policy import Tally, by_luck
from support.flaky import History, outcomes


def test_a_flaky_failure_gets_the_wrong_release_in_under_one_search_of_a_hundred():
    shares = outcomes(3000, (0.1, 0.9))
    assert shares["wrong"] < 0.01
    assert shares["right"] > 0.8


def test_a_failure_that_is_as_flaky_in_every_release_is_blamed_on_none():
    assert outcomes(10_000, (0.1, 0.9), before=lambda rate: rate)["wrong"] < 0.01


def test_a_release_that_makes_an_occasional_failure_steady_is_found():
    assert outcomes(300, (1, 1), before=lambda rate: 0.2)["right"] > 0.95


@pytest.mark.parametrize("length", [2, 3, 8, 20, 30, 100])
def test_a_steady_failure_costs_two_runs_more_than_its_ends_its_line_and_its_confirmation(length):
    for first in range(1, length):
        history = History([0] * first + [1] * (length - first), random.Random(0))
        assert history.culprit() == first
        assert history.runs <= 2 + math.ceil(math.log2(length - 1)) + 2 + 2


def test_luck_is_the_share_of_orders_in_which_the_failures_fall_so():
    assert by_luck(Tally(0, 3), Tally(3, 0)) == 1 / 20
    assert by_luck(Tally(1, 3), Tally(3, 1)) == 17 / 70
    assert by_luck(Tally(2, 0), Tally(0, 2)) == 1


def test_the_same_counts_give_the_same_confidence_wherever_the_boundary_lies():
    chances = {}
    for first in range(1, 30):
        history = History([0] * first + [1] * (30 - first), random.Random(0))
        jury = Jury(history, 0, 29, Budget(lambda history=history: history.runs))
        found = jury.conclude(partial(jury.along, range(30), int))
        assert chances.setdefault((found.good, found.bad), found.luck) == found.luck
    assert len(chances) < 29
