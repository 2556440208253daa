"""Builds run one after another, under a budget. `torch` here is a stand-in of 1 MB."""

import random

import pytest

from pinproof.system.cache import disk_usage
from support.user import REUSABLE

MEGABYTE = 10**6


@pytest.fixture(autouse=True)
def releases(user, index, own_cache):
    for version in "1234":
        files = {"torch/__init__.py": "", "torch/weights": random.Random(version).randbytes(MEGABYTE)}
        index.publish("torch", version, files=files)
        index.publish("small", version)
    user.script("job.py", "import torch, small\nopen(torch.__path__[0] + '/weights', 'rb').read()", settings=REUSABLE)


@pytest.mark.slow
def test_each_build_is_fetched_once_and_old_ones_are_evicted(user, index, own_cache):
    pins = ("--pin", "torch>=1", "--pin", "small<3")
    ran = user.run("job.py", *pins, "--jobs", "1", env={"PINPROOF_DISK_BUDGET_GB": 0.0035})
    assert [result["outcome"] for result in ran.results] == ["pass"] * 8
    order = [line.partition("-torch_")[2][0] for line in ran.stderr.splitlines() if line.startswith("[")]
    assert order == sorted(order)
    downloads = [path for path in index.requests if path.startswith("/files/torch") and path.endswith(".whl")]
    assert len(downloads) == len(set(downloads)) == 4
    kept = {path.name.split("-")[1] for path in (own_cache / "packages").glob("torch-*")}
    assert "4" in kept
    assert "1" not in kept
    assert disk_usage(own_cache / "packages", own_cache / "downloads") <= 3.5 * MEGABYTE


@pytest.mark.slow
def test_what_is_in_use_is_never_evicted(user):
    ran = user.run(
        "job.py", "--pin", "torch>=1", "--pin", "small==1", "--jobs", "3", env={"PINPROOF_DISK_BUDGET_GB": 1e-6}
    )
    assert [result["outcome"] for result in ran.results] == ["pass"] * 4


def test_the_next_build_is_fetched_while_this_one_runs(user, own_cache):
    wait = f"""
    import glob, time
    while not glob.glob({str(own_cache)!r} + "/packages/torch-2-*/package.json"):
        time.sleep(0.01)
    """
    user.script("job.py", wait)
    ran = user.run("job.py", "--pin", "torch<3", "--jobs", "1", "--timeout", "60")
    assert [result["outcome"] for result in ran.results] == ["pass", "pass"]


@pytest.mark.slow
def test_a_further_cell_on_the_same_build_adds_only_what_differs(user, own_cache):
    user.run("job.py", "--pin", "torch==1", "--pin", "small==1")
    before = disk_usage(own_cache)
    assert user.run("job.py", "--pin", "torch==1", "--pin", "small==2").code == 0
    assert 0 < disk_usage(own_cache) - before < MEGABYTE / 4


def test_a_run_that_needed_more_than_the_budget_leaves_the_cache_within_it(user):
    budget = {"PINPROOF_DISK_BUDGET_GB": 0.0005}
    assert user.run("job.py", "--pin", "torch==1", "--pin", "small==1", env=budget).code == 0
    assert 0 < user("cache", "--json").json["bytes"] <= MEGABYTE / 2
    assert user.run("job.py", "--pin", "torch==1", "--pin", "small==1", env=budget).only["cached"]
