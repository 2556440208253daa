"""The search through a history with merges, on made-up graphs, and the tags that it starts from."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinproof.search.algorithms.boundary import MOST_UNTESTABLE
from pinproof.search.algorithms.commit_graph import find_turn
from pinproof.system.git_history import tag_of

quick = settings(derandomize=True, deadline=None, max_examples=300, database=None)


class Graph:
    """Commits are numbers, and each has lower numbers as its parents."""

    def __init__(self, parents):
        self.parents = parents.__getitem__
        self.ancestors = []
        for commit, own in enumerate(parents):
            self.ancestors.append({commit}.union(*(self.ancestors[parent] for parent in own)))

    def fork(self, one, other):
        return max(self.ancestors[one] & self.ancestors[other], default=None)

    def line(self, start, end):
        if start == end:
            return [end]
        return [*self.line(start, next(p for p in self.parents(end) if start in self.ancestors[p])), end]


@st.composite
def graphs(draw):
    earlier = [st.lists(st.integers(max(0, n - 5), n - 1), min_size=1, max_size=3, unique=True) for n in range(1, 20)]
    return Graph([[], *map(draw, earlier)])


@pytest.mark.slow
@quick
@given(graphs(), st.data(), st.sampled_from([("good", "bad"), ("bad", "good")]), st.sets(st.integers(0, 19)))
def test_one_lasting_change_is_found_or_lies_in_the_range(graph, data, verdicts, untestable):
    old, new = verdicts
    cause = data.draw(st.sampled_from(sorted(graph.ancestors[19] - {0})))
    ends = {old: data.draw(st.sampled_from([n for n in range(19) if cause not in graph.ancestors[n]])), new: 19}
    for hidden in (set(), untestable - {*ends.values()}):

        def probe(commit, hidden=hidden):
            return "untestable" if commit in hidden else new if cause in graph.ancestors[commit] else old

        turn = find_turn(graph, ends["good"], ends["bad"], probe, new)
        assert turn.to == new
        assert cause in graph.ancestors[turn.line[-1]] - graph.ancestors[turn.line[0]]
        assert set(turn.line[1:-1]) <= hidden
        if not hidden.intersection(turn.line):
            assert turn.line[1:] == [cause]


@quick
@given(graphs(), st.integers(0, 18), st.lists(st.sampled_from(["good", "bad"]), min_size=20, max_size=20))
def test_in_any_history_the_answer_differs_from_a_parent_and_nothing_is_probed_twice(graph, good, verdicts):
    verdicts[good], verdicts[19], asked = "good", "bad", []
    turn = find_turn(graph, good, 19, lambda commit: asked.append(commit) or verdicts[commit], "bad")
    before, after = turn.line
    assert before in graph.parents(after)
    assert verdicts[before] != verdicts[after] == turn.to
    assert len(asked) == len(set(asked))


def test_it_gives_up_on_a_history_in_which_nothing_builds():
    asked = []
    graph = Graph([[], *([n] for n in range(300))])
    turn = find_turn(graph, 0, 300, lambda commit: asked.append(commit) or "untestable", "bad")
    assert (len(asked), len(turn.line)) == (MOST_UNTESTABLE, 301)


def test_ends_with_no_history_in_common():
    assert find_turn(Graph([[], []]), 0, 1, lambda _: "good", "bad") is None


@pytest.mark.parametrize(
    ("tags", "version", "expected"),
    [
        ("v1.2.0rc1 v1.2.0 v1.20 v11.2", "1.2", "v1.2.0"),
        ("1.2 1.2.0", "1.2.0+cpu", "1.2.0"),
        ("rel_1_2 rel_1_2_1", "1.2", "rel_1_2"),
        ("release-1.2 other-1.2", "1.2", "release-1.2"),
        ("v1.2 my-lib-extras-v1.2 libs/my_lib/v1.2", "1.2", "libs/my_lib/v1.2"),
        ("other==1.2 my-lib==1.2", "1.2", "my-lib==1.2"),
        ("ProjectName-1.2", "1.2", "ProjectName-1.2"),
        ("v1.2.0-rc.1 v1.2.0", "1.2.0rc1", "v1.2.0-rc.1"),
        ("v0.1.2 v1.2.1 nightly", "1.2", None),
    ],
)
def test_the_tag_of_a_release(tags, version, expected):
    assert tag_of(tags.split(), "my-lib", version) == expected
