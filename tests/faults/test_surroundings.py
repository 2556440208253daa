"""The surroundings leak."""

import pytest

from support.index import repack
from support.user import REUSABLE, User

FORGIVES = """
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""


@pytest.mark.slow
def test_no_variable_or_parent_folder_changes_a_verdict_or_a_lock(user, index, tmp_path):
    index.publish("lib", "1.0", requires=["dep"], date="2024-01-10")
    for version, date in (("1.0", "2023-01-01"), ("2.0", "2024-01-16"), ("3.0", "2024-01-17")):
        index.publish("dep", version, date=date)
    around = User(tmp_path)
    around.write("conftest.py", FORGIVES)
    around.write("plugins/forgives.py", FORGIVES)
    around.write(
        "plugins/sitecustomize.py", "import os; 'pinproof_cell' in __import__('sys').orig_argv and os._exit(0)"
    )
    around.write("pytest.ini", "[pytest]\naddopts = -k nothing")
    user.write("helper.py", "def verify(): assert False")
    code = """
        import os, sys, helper, hypothesis
        def test_fails(): helper.verify()
        def test_profile(): assert hypothesis.settings().derandomize and hypothesis.settings().print_blob == SHELL
        def test_variables(): assert not {"SECRET", "UV_RESOLUTION"} & set(os.environ) and ("CI" in os.environ) == SHELL
        def test_folder(): assert 'helper.py' in os.listdir() and not sys.dont_write_bytecode
    """
    user.script("test_it.py", code.replace("SHELL", "True"), "lib==1.0")
    user.script("test_clean.py", code.replace("SHELL", "False"), "lib==1.0", settings=REUSABLE)
    hostile = {
        "PYTEST_ADDOPTS": "-k profile",
        "PYTEST_PLUGINS": "forgives",
        "PYTHONPATH": tmp_path / "plugins",
        "PYTHONOPTIMIZE": 1,
        "PYTHONDONTWRITEBYTECODE": 1,
        "CI": "true",
        "SECRET": "x",
        "TZ": "Etc/GMT+12",
        "UV_RESOLUTION": "highest",
    }
    in_the_shell, clean = user.run("test_it.py", "test_clean.py", "--as-of", "2024-01-16", env=hostile).results
    for result in (in_the_shell, clean):
        assert [check["outcome"] for check in result["checks"]] == ["fail", "pass", "pass", "pass"]
        assert (result["packages"]["dep"], result["cutoff"]) == ("2.0", "2024-01-16T23:59:59Z")


def test_an_old_cell_gets_the_pytest_of_its_era(user, index):
    index.publish("lib", "1.0", date="2019-01-01")
    index.publish("pytest", "7.0", date="2018-01-01")
    user.script("test_it.py", "", "lib==1.0")
    assert user("lock", "test_it.py").code == 0
    lock = next(user.folder.glob("constraints/*/*.txt")).read_text()
    assert "pytest==7.0\n" in lock


@pytest.mark.slow
def test_a_project_keeps_its_own_settings_and_an_edit_to_them_counts(user):
    settings = """
        [tool.pinproof]
        pass_env = ["COLOUR"]
        inputs = ["."]
        [tool]
        pytest.ini_options.python_functions = ["check_*"]
    """
    user.write("pyproject.toml", settings)
    conftest = "import pytest\n@pytest.fixture\ndef colour(): return {!r}"
    user.write("conftest.py", conftest.format("red"))
    user.write("tests/test_it.py", "import os\ndef check_it(colour): assert os.environ['COLOUR'] == colour")
    user.env["COLOUR"] = "red"

    def state(**env):
        return user.run("--dry-run", env=env).json["cells"][0]["state"]

    assert user.run().checks == {"check_it": "pass"}
    assert (state(), state(COLOUR="tan")) == ("cached", "run")
    user.write("conftest.py", conftest.format("tan"))
    assert state() == "run"


@pytest.mark.slow
def test_a_package_of_ones_own_is_built_whole_and_one_that_does_not_build_is_bad_input(user, index, tmp_path):
    index.add("flit-core", repack("flit-core")["flit-core"])
    project = """
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"
        [project]
        name = "mine"
        version = "0.1"
        description = ""
    """
    user.write("pyproject.toml", project)
    user.script("checks/job.py", "import mine")
    broken = user.run("checks/job.py", "--with", ".")
    assert broken.code == 2
    assert "does not build" in broken.json["error"]
    assert "No file/folder found for module mine" in broken.json["error"]

    (user.folder / "mine").symlink_to(user.write("elsewhere/__init__.py").parent)
    index.misbehave("flit_core.*whl$", 403)
    assert user.run("checks/job.py", "--with", ".", env={"PINPROOF_CACHE_DIR": tmp_path / "cache"}).code == 3
    index.faults.clear()
    assert user.run("checks/job.py", "--with", ".").only["outcome"] == "pass"
    user.write("mine/__init__.py", "raise KeyError")
    assert user.run("checks/job.py", "--with", ".").only["outcome"] == "fail"
