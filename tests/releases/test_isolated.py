"""Sharing and forking change no verdict on real releases."""

import pytest

pytestmark = pytest.mark.releases

# Both fork from one torch, and differ in a package that the parent did not import.
CELLS = [f"--cell=mario_memmap-py3.11-tensordict_{each}-torch_2.1.0-torchrl_0.2.0" for each in ("0.2.0", "0.2.1")]


def verdicts(ran):
    return {(r["id"], c["name"]): (c["outcome"], c["signature"]) for r in ran.results for c in r["checks"]}


def test_forked_and_isolated_cells_agree(user):
    forked = user.run("mario_memmap", *CELLS, "--no-cache")
    if all(result["outcome"] == "unsupported" for result in forked.results):
        pytest.skip(forked.results[0]["reason"])  # No wheels for this platform.
    isolated = user.run("mario_memmap", *CELLS, "--no-cache", "--isolated")

    assert [result["outcome"] for result in forked.results] == ["pass", "fail"]
    assert verdicts(forked) == verdicts(isolated)
