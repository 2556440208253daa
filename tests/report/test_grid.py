from hypothesis import given, settings
from hypothesis import strategies as st

from pinproof.report.causes import causes
from pinproof.report.grid import grids
from pinproof.report.overview import Overview
from pinproof.report.plot import levels
from support.runs import cell, check, crossed, drift, varied

PINS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["1", "2", "10", "local"]))
CELLS = st.builds(
    cell,
    PINS,
    python=st.sampled_from(["3.9", "3.11"]),
    device=st.sampled_from(["cpu", "simulated"]),
    writer=st.none() | st.none() | PINS,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(CELLS, max_size=30) | st.lists(st.builds(cell, PINS), min_size=10, max_size=30))
def test_every_result_is_drawn_once_under_its_own_pins(results):
    drawn = []
    for grid in grids(results):
        for row in grid.rows:
            for column, result in zip(grid.columns, grid.line(row), strict=True):
                if result:
                    labels = zip(grid.row_axes + grid.column_axes, row + column, strict=True)
                    assert result.pins.items() <= (grid.fixed | dict(labels)).items()
                    assert grid.exchange == (result.writer is not None)
                    drawn.append(result)
    assert sorted(map(id, drawn)) == sorted(map(id, results))


def test_two_crossed_packages_are_one_heat_map_in_version_order():
    (grid,) = grids(crossed(20, 14)[::-1])
    assert (grid.row_axes, grid.column_axes, len(grid.cells)) == (("store",), ("lib",), 280)
    assert grid.rows == [(f"0.{minor}.0",) for minor in range(14)]


def test_a_ragged_matrix_is_a_heat_map_and_a_strip():
    heat_map, strip = Overview(varied()).targets[0].grids
    assert heat_map.caption == "engine 2.1.0, Python 3.11, CPU; 1 check a cell"
    assert strip.headings() == [
        ("engine", [("2.7.1", 2), ("2.16.0", 1)]),
        ("lib", [("0.9.2", 1), ("0.10.0", 1), ("0.15.0", 1)]),
    ]


def test_versions_that_move_together_are_a_strip():
    (grid,) = grids([cell({"engine": str(n // 2), "lib": str(n)}) for n in range(8)])
    assert (len(grid.rows), len(grid.columns)) == (1, 8)


def test_an_unpinned_version_is_in_brackets():
    (grid,) = grids([cell({"lib": "1"}), cell({"lib": "2", "base": "3"})])
    assert grid.columns == [("(1.0)", "1"), ("3", "2")]


def test_writers_are_rows_and_readers_are_columns():
    grid = Overview(varied()).targets[1].grids[-1]
    assert grid.row_axes == ("Writer's lib",)
    assert [result.outcome for result in grid.line(("1.1",))] == ["fail", "pass"]


def test_a_span_never_covers_a_version_that_passed():
    (cause,) = causes([cell({"lib": str(n)}, check("pass" if n == 11 else "fail")) for n in range(7, 14)])
    assert cause.spans == {"demo": "lib 7 to 10 (4 tested), 12, 13"}


def test_a_known_signature_is_a_finding_where_it_was_not_expected():
    found = causes([cell({"lib": "1"}, check("fail", known=True)), cell({"lib": "2"}, check("fail"))])
    assert [(cause.mark.label, len(cause.issues)) for cause in found] == [
        ("new failure", 0),
        ("known issue", 1),
    ]


def test_the_plot_steps_where_the_value_does():
    assert [(level.height, level.stepped) for level in levels(drift())] == [
        (0, False),
        (0, False),
        (100, True),
    ]
    assert {level.height for level in levels(drift("stable"))} == {50}


def test_devices_are_rows_of_one_heat_map():
    on_cuda = [cell({"engine": e, "lib": v}, device="simulated") for e in "123" for v in "12"]
    (grid,) = grids([*on_cuda, cell({"engine": "1", "lib": "2"})])
    assert grid.rows == [("CPU", "2"), ("simulated CUDA", "1"), ("simulated CUDA", "2")]


def test_a_span_includes_the_resolved_version_of_what_another_cell_pins():
    (cause,) = causes([cell({"lib": "1", "base": "0.5"}, check("fail")), cell({"lib": "2"}, check("fail"))])
    assert cause.spans == {"demo": "base 0.5, 1.0; lib 1, 2"}


def test_one_error_in_many_places_is_one_cause_but_two_assertions_are_two():
    texts = [f"{error} (in test_it.test_{n})" for error in ("KeyError: 'x'", "AssertionError: no") for n in (1, 2)]
    checks = [check("fail", f"test_{n}", text=text, frames=[f"test_it.py:{n}"]) for n, text in enumerate(texts)]
    found = {cause.text: cause.places for cause in causes([cell(None, *checks)])}
    assert found == {
        "KeyError: 'x'": ["test_it.py:0", "test_it.py:1"],
        texts[2]: ["test_it.py:2"],
        texts[3]: ["test_it.py:3"],
    }


def test_a_finding_names_what_moved_since_the_nearest_pass_pinned_or_not():
    def locked(lib, outcome, others):
        packages = {"lib": lib, "same": "1", **dict.fromkeys(["aardvark", "zoo"], others)}
        return cell({"lib": lib}, check(outcome, text="ValueError: no (in zoo.feed)"), packages=packages)

    (cause,) = causes([locked("1", "pass", "1"), locked("2", "pass", "2"), locked("3", "fail", "3")])
    assert cause.suspects == [
        "Since the nearest cell that passes, lib moved from 2 to 3.",
        "Not pinned, and may be the cause: zoo moved from 2 to 3, aardvark moved from 2 to 3.",
    ]
