from hypothesis import given, settings
from hypothesis import strategies as st

from pinproof.report.causes import causes
from pinproof.report.grid import grids
from pinproof.report.plot import levels
from pinproof.report.summary import newest_passing
from pinproof.report.view import View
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
    heat_map, strip = View(varied()).targets[0].grids
    assert heat_map.caption == "engine 2.1.0, Python 3.11, CPU"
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
    grid = View(varied()).targets[1].grids[-1]
    assert grid.row_axes == ("Writer's lib",)
    assert [result.outcome for result in grid.line(("1.1",))] == ["fail", "pass"]


def test_newest_pins_come_from_a_plain_cell_that_passed():
    newest = newest_passing(
        [
            cell({"lib": "0.9"}),
            cell({"lib": "0.10"}, check(), check("unsupported", "test_b")),
            cell({"lib": "0.10"}, check("fail", known=True), device="simulated"),
            cell({"lib": "0.11"}, check("fail", known=True)),
            cell({"lib": "0.12"}, check(), check("error", "test_b")),
            cell({"lib": "0.13"}, writer={"lib": "0.9"}),
        ]
    )
    assert newest.pins == "lib==0.10"
    assert newest.note == ("Passes on Python 3.11 (CPU), with 1 check skipped. Fails on Python 3.11 (simulated CUDA).")
    assert newest_passing([cell(None, check("unsupported"))]) is None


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
