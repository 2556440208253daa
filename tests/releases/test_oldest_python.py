"""The pytest plugin works on Python 3.9, with the older pytest and hypothesis that this Python gets."""

import pytest

from support.user import FORKED, IS_FORK

pytestmark = pytest.mark.releases

SUITE = f"""
import sys, hypothesis, hypothesis.strategies as st, pinproof_cell, pytest

def test_python(): assert sys.version_info[:2] == (3, 9)
def test_is_a_fork(): assert {IS_FORK}
def test_fails(): raise KeyError("new")
def test_skips(): pytest.skip("not today")
def test_requires(): pinproof_cell.require("absent", "it is optional")
def test_optional(): pytest.importorskip("absent")
@pytest.mark.xfail
def test_xfail(): assert False

@hypothesis.given(st.integers(0, 10**9))
def test_known(n): pinproof_cell.assert_equal(min(n, 1000), n, "size")

@pinproof_cell.writes
def test_save(files):
    (files / "answer").write_text("42")
    pinproof_cell.record("loss", [0.5])

@pinproof_cell.reads(test_save)
def test_load(files): assert (files / "answer").read_text() == "42"
"""
ISSUE = 'known_issues = [{ check = "test_known", signature = "Mismatch", url = "https://example.org/1" }]'


@pytest.mark.parametrize("forked", [False, True])
def test_each_kind_of_check_gets_its_outcome(user, forked):
    user.script("test_it.py", SUITE, settings=f"{ISSUE}\n{FORKED if forked else ''}")
    results = user.run("test_it.py", "--python", "3.9", "--no-cache").results
    checks = {c["name"].rpartition("::")[2]: (c["outcome"], c["expected"]) for r in results for c in r["checks"]}
    assert checks == {
        "test_python": ("pass", True),
        "test_is_a_fork": ("pass", True) if forked else ("fail", False),
        "test_fails": ("fail", False),
        "test_skips": ("unsupported", True),
        "test_requires": ("unsupported", True),
        "test_optional": ("unsupported", True),
        "test_xfail": ("fail", True),
        "test_known": ("wrong", True),
        "test_save": ("pass", True),
        "test_load": ("pass", True),
    }, results[0]["reason"]
