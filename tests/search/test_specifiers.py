"""Bounds admit what passed and nothing else, in few words."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinproof.base.requirements import satisfies
from pinproof.search.algorithms.specifiers import bounds, specifier

RELEASES = ["0.9", "1", "1.0.post1", "1.0.1", "1.1.0", "1.1.1", "1.10", "2.0", "2.1", "3.0", "1!0.1", "1!0.1.1", "1!2"]
quick = settings(derandomize=True, deadline=None, max_examples=80, database=None)


@quick
@given(st.sets(st.sampled_from(RELEASES), min_size=1))
def test_a_specifier_admits_no_other_release_past_or_future(passing):
    text = specifier(passing, RELEASES)
    assert {version for version in ["0.1", *RELEASES, "1!2.0.1"] if satisfies(version, text)} == passing


@pytest.mark.parametrize(
    ("passing", "expected"),
    [
        (["2.0"], "==2.0"),
        (["1.1.0", "1.1.1", "1.10"], ">=1.1.0,<=1.10"),
        (["1.10", "2.1"], ">=1.10,<=2.1,!=2.0"),
        (["1.0.1", "1.10"], ">=1.0.1,<=1.10,!=1.1.*"),
        (["0.9", "3.0"], ">=0.9,<=3.0,!=1.*,!=2.*"),
    ],
)
def test_a_specifier_is_short(passing, expected):
    assert specifier(passing, RELEASES) == expected


@quick
@given(st.data(), st.sampled_from(["a", "ab", "abc"]))
def test_a_combination_meets_all_bounds_exactly_if_it_passed(data, axes):
    points = list(itertools.product("1234", repeat=len(axes)))
    passing = data.draw(st.sets(st.sampled_from(points), min_size=1))
    found = bounds(axes, passing, dict.fromkeys(axes, "1234"))

    def admitted(pins):
        applying = [b for b in found if all(satisfies(pins[name], text) for name, text in b.when.items())]
        return all(satisfies(pins[bound.package], bound.specifier) for bound in applying)

    assert {point for point in points if admitted(dict(zip(axes, point, strict=True)))} == passing


def test_a_bound_is_conditional_only_on_what_makes_a_difference():
    passing = [(a, b, c) for a in "123" for b in "12" for c in ("1" if a == "1" else "12")]
    assert list(map(str, bounds("abc", passing, dict.fromkeys("abc", "123")))) == [
        "a >=1,<=3",
        "b >=1,<=2",
        "with a 1: c ==1",
        "with a >=2,<=3: c >=1,<=2",
    ]
