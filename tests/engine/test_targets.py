"""Every kind of target runs, on exactly its lock."""

import pytest

from support.index import repack


@pytest.fixture(autouse=True)
def releases(index):
    index.publish("lib", "1.0", "def answer(): return 42")
    index.publish("lib", "2.0", "def answer(): raise ValueError('no answer at 0x7f00deadbeef')")


@pytest.mark.slow
def test_a_script_is_one_check_and_sees_no_overlay(user):
    code = "import importlib.util, lib\nassert not importlib.util.find_spec('pytest')\nlib.answer()"
    user.script("job.py", code, "lib")
    ran = user.run("job.py", "--pin", "lib>=1")
    good, bad = ran.results
    assert (ran.code, good["outcome"], bad["outcome"]) == (1, "pass", "fail")
    assert (good["packages"], good["overlay"]) == ({"lib": "1.0"}, {})
    assert [check["name"] for check in bad["checks"]] == ["script"]
    assert bad["signature"] == "ValueError: no answer at 0x... (in lib.answer)"


@pytest.mark.slow
def test_a_pytest_file_reports_each_check(user):
    user.script(
        "test_lib.py",
        """
        import lib, pytest, pinproof_cell

        def test_right(): pinproof_cell.assert_equal(lib.answer(), 42, "answer")
        def test_wrong(): pinproof_cell.assert_equal(lib.answer(), 41, "answer")
        def test_raises(): assert lib.answer() == 0
        def test_newer(): pinproof_cell.require("lib>=2", "it came later")
        @pytest.mark.xfail
        def test_xfail(): raise KeyError
        """,
        "lib==1.0",
    )
    ran = user.run("test_lib.py")
    assert {c["name"]: (c["outcome"], c["expected"]) for c in ran.only["checks"]} == {
        "test_lib.py::test_right": ("pass", True),
        "test_lib.py::test_wrong": ("wrong", False),
        "test_lib.py::test_raises": ("fail", False),
        "test_lib.py::test_newer": ("unsupported", True),
        "test_lib.py::test_xfail": ("fail", True),
    }
    assert (ran.code, ran.only["outcome"]) == (1, "wrong")
    assert {"pytest", "hypothesis"} <= ran.only["overlay"].keys()


def test_a_folder_gets_its_needs_from_the_command_line_and_arguments_reach_pytest(user):
    user.write("checks/test_a.py", "import lib\ndef test_one(): lib.answer()\ndef test_two(): 1 / 0")
    ran = user.run("checks", "--pin", "lib==1.0", "--", "-k", "one")
    assert (ran.code, ran.checks) == (0, {"test_one": "pass"})


@pytest.mark.slow
def test_a_project_runs_its_own_package_from_its_settings_and_an_edit_is_noticed(user, index):
    for name, wheel in repack("flit-core").items():
        index.add(name, wheel)
    user.write(
        "pyproject.toml",
        """
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"
        [project]
        name = "mine"
        version = "0.1"
        description = ""
        dependencies = ["lib"]
        [tool.pinproof]
        dependencies = ["."]
        inputs = ["."]
        matrix = [{ pins = { lib = "1.0" } }]
        """,
    )
    user.write("src/mine/__init__.py", "from lib import answer")
    user.write("tests/test_mine.py", "import mine\ndef test_it(): assert mine.answer() == 42")
    first = user.run()
    assert (first.code, first.only["packages"]) == (0, {"lib": "1.0", "mine": "0.1"})
    assert user.run().only["cached"]

    user.write("src/mine/__init__.py", "def answer(): return 41")
    edited = user.run("tests", "--with", ".")
    assert (edited.only["outcome"], edited.only["cached"]) == ("fail", False)
    assert {path.name for path in user.folder.iterdir()} == {"pyproject.toml", "reports", "src", "tests"}


@pytest.mark.slow
def test_a_release_whose_pytest_plugin_does_not_import_fails(user, index):
    index.publish("plugged", "1.0", "raise RuntimeError('cannot load')", entry_points="[pytest11]\nplugged = plugged\n")
    user.script("test_it.py", "def test_it(): pass", "plugged==1.0")

    ran = user.run("test_it.py")

    assert (ran.code, ran.checks) == (1, {"(session)": "fail"})
    assert "RuntimeError: cannot load" in ran.only["signature"]
