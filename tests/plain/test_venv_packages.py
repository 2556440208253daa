"""A cell has what `python -m venv` installs, at the lock's version if there is one."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

LIST = """
import importlib.metadata as m, json
print(json.dumps({each.name: each.version for each in m.distributions()}))
"""


def test_a_cell_has_the_packages_of_a_new_environment_and_asks_no_index(user, index, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "plain"], check=True)
    plain = json.loads(subprocess.check_output([tmp_path / "plain/bin/python", "-I", "-c", LIST]))
    user.script("job.py", LIST)
    for options in ((), ("--isolated",)):
        result = user.run("job.py", *options).only
        assert (json.loads(user.log(result)), result["packages"], result["notes"]) == (plain, {}, [])
    assert "pip" in plain
    assert not index.requests


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="venv no longer installs setuptools")
def test_a_release_may_import_setuptools_unasked_and_that_is_noted(user, publish):
    publish("lib", "import pkg_resources")
    user.script("job.py", "import lib", "lib")
    result = user.run("job.py").only
    assert result["outcome"] == "pass"
    assert [note.partition(",")[0] for note in result["notes"]] == ["setuptools is imported by lib"]


def test_the_locks_release_takes_its_place_although_nothing_requires_it(user, publish):
    publish("pip", "", "raise KeyError('broken')", "")
    publish("lib", "import pip; assert pip.VERSION == '1.0'")
    user.write("pyproject.toml", '[project]\nname = "app"\nversion = "0"\ndependencies = ["lib"]')
    user.write("requirements.txt", "lib==1.0\npip==1.0")
    user.write("job.py", "import lib")
    result = user.run("job.py").only
    assert (result["outcome"], result["packages"]) == ("pass", {"lib": "1.0", "pip": "1.0"})

    for name, version in (("old", "1.0"), ("new", "2.0")):
        user.write(f"{name}.txt", f"lib==1.0\n-c {name}-constraints.txt")
        user.write(f"{name}-constraints.txt", f"pip=={version}")
    assert user("check", "job.py", "--base", "old.txt", "--head", "new.txt", "--json").json["verdict"] == "regressed"


def test_a_scenario_has_only_what_it_lists(user):
    user.write("demo/scenario.toml")
    user.write("demo/test_it.py", "from importlib.util import find_spec\ndef test_it(): assert not find_spec('pip')")
    assert user.run("demo").checks == {"test_it": "pass"}
