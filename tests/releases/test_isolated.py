"""Sharing and forking change no verdict on real releases."""

import pytest

pytestmark = pytest.mark.releases

# Both fork from one torch, and differ in a package that the parent did not import.
CELLS = [f"--cell=mario_memmap-py3.11-tensordict_{each}-torch_2.1.0-torchrl_0.2.0" for each in ("0.2.0", "0.2.1")]
# Only a cell that was forked from a preloaded process has torch before it imports anything.
REPORTS_FORK = "import sys\nprint('inherited torch:', 'torch' in sys.modules)"


def verdicts(ran):
    return {(r["id"], c["name"]): (c["outcome"], c["signature"]) for r in ran.results for c in r["checks"]}


def forks(user, ran):
    return ["inherited torch: True" in user.log(result) for result in ran.results]


def test_forked_and_isolated_cells_agree(user, copy_scenario):
    copy_scenario("mario_memmap", REPORTS_FORK)
    forked = user.run("mario_memmap", *CELLS, "--no-cache")
    if all(result["outcome"] == "unsupported" for result in forked.results):
        pytest.skip(forked.results[0]["reason"])  # No wheels for this platform.
    assert forks(user, forked) == [True, True]
    isolated = user.run("mario_memmap", *CELLS, "--no-cache", "--isolated")
    assert forks(user, isolated) == [False, False]

    assert [result["outcome"] for result in forked.results] == ["pass", "fail"]
    assert verdicts(forked) == verdicts(isolated)
