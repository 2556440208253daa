"""Over random histories, the searches never blame a release wrongly, and are exact where that is possible."""

import math
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from pinproof.model.not_run import NotRun
from pinproof.search.algorithms.boundary import boundary
from pinproof.search.algorithms.delta_debugging import VersionChange, difference, mix, smallest
from pinproof.search.algorithms.isolate import isolate, releases_between
from pinproof.search.bounds.forbidden import forbidden_in
from pinproof.system.index_pages import Release

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
VERDICTS = st.sampled_from(["good", "bad", "untestable"])
NAMES = "abcdefgh"
LAST = 9


def history(name):
    """Releases 0 to LAST, a month apart, each package on a day of its own."""
    start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=NAMES.index(name))
    return [Release(name, str(n), start + timedelta(days=30 * n), None, ()) for n in range(LAST + 1)]


def ends(backwards=False):
    old, new = dict.fromkeys(NAMES, "0"), dict.fromkeys(NAMES, str(LAST))
    return (new, old) if backwards else (old, new)


def search_line(verdicts, cheap=lambda _: True):
    probed = []
    found = boundary(range(len(verdicts)), lambda n: probed.append(n) or verdicts[n], cheap)
    return found, probed


@quick
@given(st.lists(VERDICTS, max_size=40), st.sets(st.integers(0, 41)))
def test_a_boundary_is_good_then_bad_with_only_untestable_releases_between(inner, cheap):
    verdicts = ["good", *inner, "bad"]
    (good, bad), probed = search_line(verdicts, cheap.__contains__)
    assert verdicts[good : bad + 1] == ["good", *["untestable"] * (bad - good - 1), "bad"]
    assert set(range(good + 1, bad)) <= set(probed)
    assert len(probed) == len(set(probed))


@quick
@given(st.integers(1, 300), st.integers(1, 300), st.none() | st.sets(st.integers(0, 600)))
def test_one_boundary_takes_log_n_probes_and_cheap_ones_cost_at_most_one_more(good, bad, cheap):
    found, probed = search_line(["good"] * good + ["bad"] * bad, lambda n: cheap is None or n in cheap)
    assert found == (good - 1, good)
    assert len(probed) <= math.ceil(math.log2(good + bad)) + (cheap is not None)


def test_a_cheap_candidate_is_taken_before_the_middle_one():
    _, probed = search_line(["good"] * 3 + ["bad"] * 14, lambda n: n == 3)
    assert probed[0] == 3


@quick
@given(st.sets(st.sampled_from(NAMES), min_size=1, max_size=3), st.sets(st.sampled_from(NAMES)), st.booleans())
def test_the_smallest_set_is_exactly_the_changes_that_matter(guilty, absent, added):
    good, bad = ends()
    for name in absent:
        del (good if added else bad)[name]

    def probe(pins):
        return "bad" if all(pins.get(name) == bad.get(name) for name in guilty) else "good"

    assert {change.package for change in difference(good, smallest(good, bad, probe))} == guilty


def test_changes_that_metadata_ties_together_do_not_hide_the_culprit():
    good, bad = ends()
    tied = frozenset("abcefgh")

    def probe(pins):
        assert len({pins[name] for name in tied}) == 1, "a combination that metadata forbids was probed"
        return "bad" if pins["d"] == bad["d"] else "good"

    def together(good, bad, names):
        return names | tied if names & tied else names

    assert smallest(good, bad, probe, together) == mix(good, bad, "d")


@quick
@given(st.dictionaries(st.sampled_from(NAMES), st.integers(1, LAST), min_size=1, max_size=3), st.booleans())
def test_each_culprit_is_narrowed_to_its_own_boundary_in_either_direction(steps, backwards):
    def probe(pins):
        return "bad" if all((int(pins[name]) >= step) != backwards for name, step in steps.items()) else "good"

    found = isolate(*ends(backwards), probe, history)
    sides = {name: [str(step - 1), str(step)][:: -1 if backwards else 1] for name, step in sorted(steps.items())}
    assert (found.culprits, found.adjacent) == ([VersionChange(name, *pair) for name, pair in sides.items()], True)


@quick
@given(st.integers(1, LAST), st.booleans())
def test_a_coupled_pair_is_named_together_at_its_boundary(step, backwards):
    def probe(pins):
        if pins["b"] != pins["g"]:
            return "untestable"
        return "bad" if (int(pins["b"]) >= step) != backwards else "good"

    found = isolate(*ends(backwards), probe, history)
    pair = [str(step - 1), str(step)][:: -1 if backwards else 1]
    assert (found.culprits, found.adjacent) == ([VersionChange("b", *pair), VersionChange("g", *pair)], True)


@quick
@given(st.integers(1, LAST), st.sets(st.integers(1, LAST - 1)))
def test_a_gap_that_hides_the_boundary_gives_a_range_and_any_other_does_no_harm(step, gaps):
    def probe(pins):
        return "untestable" if int(pins["c"]) in gaps else "bad" if int(pins["c"]) >= step else "good"

    found = isolate(*ends(), probe, history)
    good, bad = max(set(range(step)) - gaps), min(set(range(step, LAST + 1)) - gaps)
    assert (found.culprits, found.adjacent) == ([VersionChange("c", str(good), str(bad))], bad - good == 1)


@quick
@given(st.data())
def test_whatever_the_history_both_sides_were_seen_and_no_culprit_is_spare(data):
    good, bad = ({name: pins[name] for name in "abc"} for pins in ends())
    seen = {frozenset(good.items()): "good", frozenset(bad.items()): "bad"}

    def probe(pins):
        assert frozenset(pins.items()) not in seen
        return seen.setdefault(frozenset(pins.items()), data.draw(VERDICTS))

    found = isolate(good, bad, probe, history)
    assert (seen[frozenset(found.good.items())], seen[frozenset(found.bad.items())]) == ("good", "bad")
    assert found.adjacent == all(abs(int(c.good) - int(c.bad)) == 1 for c in found.culprits)
    for change in found.culprits:
        assert seen[frozenset(mix(found.bad, found.good, [change.package]).items())] != "bad"


@quick
@given(st.sets(st.integers(0, 40)), st.sampled_from([max, min]), st.sampled_from(["conflict", "error"]))
def test_no_allowed_release_is_taken_for_forbidden_whichever_the_resolver_picks(allowed, pick, refusal):
    def ask(versions):
        return pick((each for each in versions if each.major in allowed), default=NotRun(refusal, ""))

    found = {version.major for version in forbidden_in([Version(str(n)) for n in range(41)], ask)}
    assert not found & allowed
    if refusal == "error":
        assert not found
    elif pick is max and max(allowed, default=0) < 30:
        assert found >= set(range(30, 41))


def test_a_line_has_yanked_releases_and_pre_releases_only_if_an_end_is_one():
    listed = {"1.0": None, "1.1": "broken", "2.0rc1": None, "2.0rc2": None, "2.0": None}
    releases = [Release("a", version, None, yanked, ()) for version, yanked in listed.items()]
    assert releases_between(lambda _: releases, "a", "2.0", "1.0") == ["2.0", "1.1", "1.0"]
    assert releases_between(lambda _: releases, "a", "1.0", "2.0rc2") == ["1.0", "1.1", "2.0rc1", "2.0rc2"]
