"""`--shard`, and the merging of shards."""

import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinproof.base.dependencies import FromIndex
from pinproof.base.errors import InputError
from pinproof.engine import shards
from pinproof.plan.cells import Cell
from pinproof.plan.loading import load_targets
from pinproof.plan.lock_request import LockRequest
from support.user import PYTHON, eventually


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards") / "demo"
    folder.mkdir()
    (folder / "scenario.toml").touch()
    return load_targets([str(folder)])[0]


def ids(parts):
    return [[cell.id for cell in part] for part in parts]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.sampled_from([None, "2.1", "2.2", "2.3", "2.4"]), max_size=25), st.integers(1, 8), st.randoms())
def test_a_split_is_whole_the_same_in_any_order_and_keeps_a_torch_build_together(target, builds, count, random):
    pins = [{"lib": str(n), **({"torch": torch} if torch else {})} for n, torch in enumerate(builds)]
    cells = [Cell(target, "3.11", "cpu", LockRequest(pins=each)) for each in pins]
    parts = shards.split(cells, count)
    assert sorted(cell.id for part in parts for cell in part) == sorted(cell.id for cell in cells)
    assert [bool(part) for part in parts] == [True] * min(count, len(cells))
    assert ids(shards.split(random.sample(cells, len(cells)), count)) == ids(parts)
    torches = set(builds) - {None}
    if len(torches) + builds.count(None) >= count:
        assert sum(len({cell.pins.get("torch") for cell in part} - {None}) for part in parts) == len(torches)
    if not torches and parts:
        assert max(map(len, parts)) - min(map(len, parts)) <= 1


def test_a_torch_that_only_the_committed_lock_names_is_kept_together(target):
    cells = [Cell(target, "3.11", "cpu", LockRequest((FromIndex("torch"),), {"rl": str(n)})) for n in range(4)]
    target.constraints.mkdir(parents=True)
    for number, cell in enumerate(cells):
        (target.constraints / f"{cell.label}.txt").write_text(f"torch==2.{number % 2}\ntorchvision==0.{number}\n")
    assert ids(shards.split(cells, 2)) == ids([cells[::2], cells[1::2]])


@pytest.mark.slow
def test_merged_shards_equal_the_whole_run_and_a_missing_one_is_named(user, saved):
    saved('drift = "fail"')
    first, second, empty = (user.run("saved", "--shard", f"{n}/3", "--out", n) for n in (1, 2, 3))
    assert [(ran.code, len(ran.results)) for ran in (first, second, empty)] == [(1, 3), (0, 3), (3, 0)]
    assert [[record["kind"] for record in ran.json["drift"]] for ran in (first, second)] == [["stable"]] * 2

    merged, whole = user("report", "--json", 3, 2, 1, "--out", "merged"), user.run("saved")
    ignored = {"cached": None, "seconds": None}
    assert [result | ignored for result in merged.results] == [result | ignored for result in whole.results]
    for field in ("planned", "partial", "drift"):
        assert merged.json[field] == whole.json[field]
    assert [(record["kind"], record["expected"]) for record in merged.json["drift"]] == [("drift", False)]
    assert merged.code == whole.code == 1

    lacking = user("report", 2, 3, "--out", "merged")
    assert lacking.code == 3
    assert [line for line in lacking.stderr.splitlines() if line.startswith("missing")] == [
        f"missing saved-py{PYTHON}-store_1.0"
    ]


@pytest.mark.slow
def test_an_interrupted_shard_still_owes_its_readings(user, saved, tmp_path):
    saved('pass_env = ["GATE"]')
    waits = "import os, store, time\nif store.VERSION == '2.0': os.mkdir(os.environ['GATE']); time.sleep(600)"
    user.write("saved/conftest.py", waits)
    process = user.start("run", "--json", "saved", "--shard", "1/2", env={"GATE": tmp_path / "reached"})
    eventually((tmp_path / "reached").exists)
    process.send_signal(signal.SIGINT)
    ended = user.wait(process)
    assert (ended.code, ended.only["outcome"]) == (3, "pass")
    assert f"missing {ended.only['id']}+py{PYTHON}-store_2.0" in user("report", "reports/latest").stderr


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/0", "a/b"])
def test_a_shard_that_cannot_exist_is_refused(text):
    with pytest.raises(InputError, match="1/4"):
        shards.parse(text)


def test_an_id_finds_a_cell_of_another_profile(user, saved):
    rows = '[{ pins = { store = "1.0" } }, { pins = { store = ">=2" }, profiles = ["history"] }]'
    user.script("job.py", "import store", settings=f"matrix = {rows}")
    assert user.run("job.py").only["pins"] == {"store": "1.0"}
    ran = user.run("job.py", "--cell", f"job-py{PYTHON}-store_2.0")
    assert (ran.code, ran.only["packages"]) == (0, {"store": "2.0"})
