"""Recorded values, compared across cells."""

import math
import struct

import pytest

from pinproof.base.errors import Exit
from pinproof.judge.drift import compare
from pinproof.judge.merge import merge
from pinproof.model.results import Recorded, exit_code
from pinproof.report.plot import varying_axes
from pinproof_cell import record
from support.runs import cell, run
from support.user import REUSABLE

TRAIN = """
import lib, os, pinproof_cell
pinproof_cell.record("loss", [lib.LOSS, 1.0])
pinproof_cell.record("rounded", 1 + float(lib.VERSION) * 1e-9)
pinproof_cell.record("unseeded", int.from_bytes(os.urandom(4), "big"), rtol=0)
"""


@pytest.mark.slow
def test_drift_is_found_at_its_release_shown_everywhere_and_a_finding_only_on_request(user, index):
    for version, loss in {"1.8": 0.5, "1.9": 0.5, "1.10": 0.75, "1.11": 0.75}.items():
        index.publish("lib", version, f"LOSS = {loss}")
    user.script("train.py", TRAIN)
    ran = user.run("train.py", "--pin", "lib>=1")
    records = {each["name"]: each for each in ran.json["drift"]}
    assert ran.code == 0
    assert {name: (each["kind"], len(each["steps"])) for name, each in records.items()} == {
        "loss": ("drift", 1),
        "rounded": ("stable", 0),
        "unseeded": ("nondeterministic", 0),
    }
    (step,) = records["loss"]["steps"]
    assert (step["changed"], step["difference"]) == ({"lib": ["1.9", "1.10"]}, 0.25)

    user.script("train.py", TRAIN.replace('pinproof_cell.record("unseeded"', "# "), settings='drift = "fail"')
    strict = user("run", "train.py", "--pin", "lib>=1")
    assert strict.code == 1
    markdown, page = ((user.folder / "reports/latest" / name).read_text() for name in ("report.md", "report.html"))
    for shown in (strict.stdout, markdown, page):
        assert "loss: unexpected drift" in shown
        assert "changes by 0.25 with lib 1.9 to 1.10 (from " in shown
    heights = [part.partition("%")[0] for part in page.split('<i style="bottom: ')[1:]]
    assert [float(height) for height in heights[:4]] == [0, 0, 100, 100]
    assert user.run("train.py", "--pin", "lib>=1.10").code == 0


def recording(pins, *numbers, python="3.11", device="cpu", seed=None, **fields):
    packed = struct.pack(f"<{len(numbers)}d", *numbers)
    fields = {"rtol": 0, "atol": 0.1, "runs": 2, **fields}
    value = Recorded(check="test_a", name="loss", shape=[len(numbers)], numbers=packed, **fields)
    return cell(pins, recorded=[value], python=python, device=device, seed=seed)


def moves(*results):
    return [step.changed for each in compare(results) for step in each.steps]


@pytest.mark.parametrize(
    ("values", "found"),
    [
        ([[1], [1.05], [1]], []),
        ([[math.nan], [math.nan]], []),
        ([[1], [2], [1]], [("0", "1"), ("1", "2")]),
        ([[1, 2], [2, 1]], [("0", "1")]),
        ([[1], [1, 1]], [("0", "1")]),
        ([[1], [math.nan], [math.inf], [math.inf], [1]], [("0", "1"), ("1", "2"), ("3", "4")]),
        ([[1], [1.07], [1.14]], [("0", "2")]),
    ],
)
def test_where_a_value_changes(values, found):
    results = [recording({"lib": str(n)}, *numbers) for n, numbers in enumerate(values)]
    assert moves(*reversed(results)) == [{"lib": pair} for pair in found]


def test_in_a_grid_only_the_package_that_did_it_is_named_and_once():
    grid = [recording({"a": a, "b": b}, int(b == "3")) for a in "123" for b in "123"]
    assert moves(*grid) == [{"b": ("2", "3")}]


def test_python_is_an_axis_like_any_other():
    results = [recording({"lib": "1"}, 1, python="3.9"), recording({"lib": "1"}, 2, python="3.12")]
    assert moves(*results) == [{"python": ("3.9", "3.12")}]
    assert varying_axes(compare(results)[0]) == {"Python": ["3.9", "3.12"]}


def test_a_device_or_a_seed_is_not_taken_for_a_release():
    others = [recording({"lib": "2"}, 5, device="cuda"), recording({"lib": "3"}, 9, seed=1)]
    assert moves(recording({"lib": "1"}, 1), *others) == []


def test_a_change_that_was_not_repeated_is_neither_a_finding_nor_a_pass():
    merged = merge([run(recording({"lib": str(n)}, n, runs=1, strict=True)) for n in (1, 2)]).run
    assert ([each.kind for each in merged.drift], exit_code(merged)) == (["unconfirmed"], Exit.COULD_NOT_TELL)


@pytest.mark.parametrize(
    ("value", "options", "said"),
    [
        ("0.5", {}, "real number"),
        ([[1], [1, 2]], {}, "differ in length"),
        ([0] * 100_001, {}, "a slice"),
        (1, {"atol": math.nan}, "finite"),
    ],
)
def test_what_cannot_be_compared_is_refused(value, options, said):
    with pytest.raises((TypeError, ValueError), match=said):
        record("loss", value, **options)


@pytest.mark.slow
def test_a_check_that_fails_in_the_confirming_run_is_flaky(user, index):
    for version in ("1.0", "2.0"):
        index.publish("lib", version)
    code = 'import lib, os, pinproof_cell\npinproof_cell.record("loss", float(lib.VERSION))\n'
    # Only a second run has another hash seed.
    user.script("train.py", code + 'assert os.environ["PYTHONHASHSEED"] == "0"', settings=REUSABLE)
    ran = user.run("train.py", "--pin", "lib>=1")
    assert (ran.code, [result["outcome"] for result in ran.results]) == (1, ["flaky", "flaky"])
