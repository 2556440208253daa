"""Past a limit, the refusal is quick and says how to raise it."""

import pytest

from support.in_process import InProcessUser


@pytest.fixture
def user(user):
    return InProcessUser(user)


def test_too_many_cells_are_refused_before_they_are_made(user, index):
    axis = [f"{number}.0" for number in range(1000)]
    user.script("job.py", "", settings=f"matrix = [{{ pins = {{ a = {axis}, b = {axis}, c = {axis} }} }}]")
    ran = user.run("job.py")
    assert (ran.code, index.requests) == (2, [])
    assert "set PINPROOF_MAX_CELLS=1000000000" in ran.json["error"]


def test_too_large_a_file_is_refused_before_it_is_read(user):
    with user.write("job.py").open("wb") as file:
        file.truncate(10**12)
    ran = user.run("job.py")
    assert ran.code == 2
    assert "job.py" in ran.json["error"]
    assert "set PINPROOF_MAX_INPUT_MB=1000000" in ran.json["error"]


def test_a_limit_that_is_no_number_is_named(user):
    user.write("job.py")
    ran = user.run("job.py", env={"PINPROOF_MAX_LOG_MB": "lots"})
    assert ran.code == 2
    assert "PINPROOF_MAX_LOG_MB is 'lots'" in ran.json["error"]


@pytest.mark.slow
def test_cells_that_exceed_the_disk_budget_run_and_make_way_for_the_next(user, index, tmp_path):
    for version in ("1.0", "2.0", "3.0"):
        index.publish("lib", version, "#" * 100_000)
    user.script("job.py", "import lib")
    env = {"PINPROOF_CACHE_DIR": tmp_path / "cache", "PINPROOF_DISK_BUDGET_GB": 0.0001}
    ran = user.run("job.py", "--pin", "lib>=1", "--jobs", 1, env=env)
    assert [result["outcome"] for result in ran.results] == ["pass"] * 3
    # Even the last release is over the budget, so it goes when the run ends.
    assert list((tmp_path / "cache/packages").iterdir()) == []
