"""`--pre`."""

import shlex

import pytest


@pytest.mark.slow
def test_a_dependencys_prerelease_runs_only_with_pre_whatever_was_locked_or_stored(user, index):
    index.publish("lib", "1.0", "import dep", requires=["dep"], date="2024-01-02")
    index.publish("dep", "1.0")
    index.publish("dep", "2.0rc1", "raise ValueError('next week')", date="2024-01-03")
    user.script("job.py", "import lib", "lib==1.0")
    assert user("lock", "job.py").code == 0
    assert user.run("job.py").only["packages"]["dep"] == "1.0"

    ran = user.run("job.py", "--pre")
    assert (ran.code, ran.only["packages"]["dep"]) == (1, "2.0rc1")
    assert "Pre-releases were installed: dep 2.0rc1." in ran.only["notes"]
    assert user(*shlex.split(ran.only["reproduce"])[1:]).code == 1
    assert user.run("job.py", "--as-of", "today", "--pre").code == 1
    assert user.run("job.py", "--as-of", "2024-01-02", "--pre").code == 0


def test_a_range_takes_in_prereleases_only_with_pre(user, index):
    for version in ("1.0", "2.0b1", "2.0", "3.0.dev1"):
        index.publish("lib", version)
    user.script("job.py", "import lib", settings='matrix = [{ pins = { lib = ">=1" } }]')
    assert user("lock", "job.py").code == 0

    def versions(*words):
        return [cell["id"].rpartition("_")[2] for cell in user(*words, "job.py", "--dry-run", "--json").json["cells"]]

    assert versions("run") == ["1.0", "2.0"]
    assert (
        versions("run", "--pre") == versions("bounds", "--vary", "lib", "--pre") == ["1.0", "2.0b1", "2.0", "3.0.dev1"]
    )
