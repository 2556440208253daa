"""Repeats that disagree."""

import pytest

from support.user import REUSABLE


@pytest.mark.slow
def test_repeats_show_what_is_flaky_with_the_counts(user, tmp_path):
    counts = """
        import os, tempfile
        tempfile.mkdtemp(dir=os.environ["COUNTER"])
        assert len(os.listdir(os.environ["COUNTER"])) % 3 != 2
    """
    (tmp_path / "counter").mkdir()
    user.script("second_fails.py", counts, settings='pass_env = ["COUNTER"]\npreload = ["json"]')
    user.script("needs_an_order.py", "import os; assert os.environ['PYTHONHASHSEED'] == '0'", settings=REUSABLE)
    user.script("steady.py", "")
    files = ("second_fails.py", "needs_an_order.py", "steady.py")
    ran = user.run(*files, "--repeat", 3, env={"COUNTER": tmp_path / "counter"})
    assert [(result["outcome"], result["checks"][0]["repeats"]) for result in ran.results] == [
        ("flaky", {"pass": 2, "fail": 1}),
        ("flaky", {"pass": 1, "fail": 2}),
        ("pass", {"pass": 3}),
    ]
    assert (ran.code, ran.results[0]["reason"]) == (1, "1 fail, 2 pass in 3 runs")
