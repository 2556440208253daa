"""A cell starts in a private view of its project, whether that is an overlay or a copy."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pinproof.system.views.private import Views
from support.user import User

# It reads by relative paths, and then changes all that it can. A later cell would fail if it saw any of that.
VANDAL = """
import ctypes, os, pathlib, shutil, lib
assert sorted(os.listdir("data")) == ["a.txt", "b.txt"] and not os.path.exists("made")
assert [open(path).read() for path in ("data/a.txt", ".hidden/c.txt", "../beside.txt", "inner/a.txt")] == ["1"] * 4
assert pathlib.Path(__file__).parent == pathlib.Path.cwd() and os.listdir("empty") == []
libc = ctypes.CDLL(None)
assert libc.write(libc.open(b"data/a.txt", os.O_WRONLY), b"2", 1) == 1
pathlib.Path(__file__).with_name("made").mkdir()
open("inner/b.txt", "a").write("2")
os.remove("data/b.txt")
shutil.rmtree(".hidden")
os.chmod("empty", 0o500)
"""


def tree(folder):
    files = (path for path in folder.rglob("*") if "reports" not in path.parts)
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in files}


@pytest.fixture
def project(user, publish):
    publish("lib", "", "", "")
    for file in ("data/a.txt", "data/b.txt", ".hidden/c.txt", "../beside.txt"):
        user.write(file, "1")
    user.write(".gitignore", "data")
    (user.folder / "empty").mkdir()
    (user.folder / "inner").symlink_to(user.folder / "data")
    return user


@pytest.mark.usefixtures("_each_view")
def test_relative_paths_work_and_writes_reach_neither_the_user_nor_another_cell(project):
    project.script("new.py", VANDAL)
    project.script("forked.py", VANDAL, settings='preload = ["json"]')
    before = tree(project.folder)
    ran = project.run("new.py", "forked.py", "--pin", "lib>=1", "--jobs", 1)
    assert [(result["outcome"], result["signature"]) for result in ran.results] == [("pass", None)] * 6
    assert tree(project.folder) == before


@pytest.mark.slow
@pytest.mark.usefixtures("_each_view")
def test_a_suite_reads_its_data_from_where_the_user_stands_and_results_name_the_real_paths(user):
    user.write("pyproject.toml", "[tool.pinproof]")
    user.write("sub/golden.txt", "hi")
    code = """
        import os, pytest
        @pytest.mark.skipif(not os.path.exists("golden.txt"), reason="no data")
        @pytest.mark.parametrize("path", [os.path.abspath("golden.txt")], ids=[os.getcwd()])
        def test_golden(path): assert open(path).read() == "bye"
    """
    user.write("sub/test_it.py", code)
    user.folder /= "sub"
    (check,) = user.run("test_it.py").only["checks"]
    assert (check["name"], check["outcome"]) == (f"test_it.py::test_golden[{user.folder}]", "fail")
    assert check["frames"] == ["sub/test_it.py:4"]


@pytest.mark.slow
@pytest.mark.parametrize("script", ["{}", "import os, sys; sys.exit(os.spawnlp(0, 'python', 'python', '-c', {!r}))"])
def test_what_an_overlay_forbids_is_run_again_in_a_copy(project, script):
    code = "import os, tempfile\nos.rename(tempfile.mkstemp()[1], 'moved')\nos.rename('data', 'old')"
    project.script("job.py", script.format(code))
    assert project.run("job.py").only["outcome"] == "pass"
    assert (project.folder / "data/a.txt").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("_each_view")
def test_a_member_of_a_monorepo_starts_where_the_user_stands_and_obeys_the_settings_at_the_top(user):
    user.write("pyproject.toml", "[tool.uv.workspace]\n[tool.pytest.ini_options]\nfilterwarnings = ['error']")
    user.write("golden.txt", "hi")
    user.write("app/pyproject.toml", "[tool.pinproof]")
    code = """
        import os, pathlib, warnings
        def test_warns(): warnings.warn("old")
        def test_reads(): assert pathlib.Path("golden.txt").read_text() == "hi"
        def test_writes(): (pathlib.Path(__file__).parents[1] / "made").touch()
    """
    user.write("app/test_it.py", code)
    assert user.run("app/test_it.py").checks == {"test_warns": "fail", "test_reads": "pass", "test_writes": "pass"}
    assert not (user.folder / "made").exists()


def test_pytests_own_rules_decide_which_conftest_counts_and_its_cache_may_be_turned_off(user):
    user.write("conftest.py", "raise ValueError('a plain run never loads this')")
    user.write("tests/pytest.ini", "[pytest]\nfilterwarnings = error")
    user.write("tests/test_it.py", "def test_it(): pass")
    assert user.run("tests", "--", "-p", "no:cacheprovider").checks == {"test_it": "pass"}


@pytest.mark.slow
@pytest.mark.usefixtures("_each_view")
def test_tests_that_are_linked_into_a_project_get_its_settings(user, tmp_path):
    shared = User(tmp_path / "common").write("test_it.py", "import warnings\ndef test_it(): warnings.warn('old')")
    user.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    (user.folder / "tests").symlink_to(shared.parent)
    assert user.run("tests/test_it.py").checks == {"test_it": "fail"}


def test_a_script_that_is_linked_into_a_project_runs_there_with_its_own_neighbours(user, tmp_path):
    common = User(tmp_path / "common")
    common.write("helper.py", "")
    script = common.write("train.py", "import helper\nassert open('data.txt').read().strip() == 'here'")
    user.write("data.txt", "here")
    (user.folder / "train.py").symlink_to(script)
    assert user.run("train.py").checks == {"script": "pass"}


@pytest.mark.slow
def test_settings_beside_a_path_among_the_arguments_count(user):
    user.write("sub/pytest.ini", "[pytest]\nfilterwarnings = error")
    user.write("sub/tests/test_it.py", "import warnings\ndef test_it(): warnings.warn('old')")
    user.write("conftest.py", "")
    assert user.run("--", "sub/tests").checks == {"test_it": "fail"}


def test_a_script_runs_from_the_top_of_the_file_system(user):
    script, out = user.write("job.py", "import os\nassert os.listdir() == []"), user.folder / "out"
    user.folder = Path("/")
    ran = user("run", script, "--out", out, "--json")
    assert (ran.code, "starts in an empty folder" in ran.stderr) == (0, True), ran.stdout + ran.stderr


def test_the_names_of_the_folders_above_mean_nothing_to_pytest(user):
    user.folder /= "[old] $HOME"
    user.write("test_it.py", "def test_it(): pass")
    assert user.run("test_it.py").checks == {"test_it": "pass"}


def test_a_cache_inside_the_project_works(user):
    user.script("job.py", "open('made', 'w')", settings='inputs = ["."]')
    runs = [user.run("job.py", env={"PINPROOF_CACHE_DIR": user.folder / "cache"}).only for _ in range(2)]
    assert [(result["outcome"], result["cached"]) for result in runs] == [("pass", False), ("pass", True)]
    assert not (user.folder / "made").exists()


def test_a_project_that_is_too_large_to_copy_is_an_error_that_names_its_largest_part(project, monkeypatch):
    monkeypatch.setattr(Views, "_can_mount", lambda *_: False)
    project.write("checkpoints/last.pt", "1" * 5000)
    project.script("job.py", "")
    result = project.run("job.py", env={"PINPROOF_MAX_COPY_GB": 1e-6}).only
    assert (result["outcome"], "Its largest part is checkpoints" in result["reason"]) == ("error", True)


def test_a_scenario_keeps_its_empty_working_folder(user):
    user.write("demo/scenario.toml")
    user.write("demo/test_it.py", "import os\ndef test_it(): assert os.listdir() == []")
    assert user.run("demo").checks == {"test_it": "pass"}
    assert not (user.folder / "demo/__pycache__").exists()


AS_ANOTHER_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


@pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*AS_ANOTHER_USER, "true"]).returncode != 0,
    reason="needs user namespaces",
)
def test_an_ordinary_user_gets_an_overlay_and_no_more_rights_than_before(project, tmp_path):
    code = f"""{VANDAL}
assert os.getcwd() == {str(project.folder)!r} and os.getuid() == 1000
assert not os.access("empty", os.W_OK)
open("linked/a.txt", "w").write("2")
"""
    outside = User(tmp_path / "outside").write("a.txt", "1")
    (project.folder / "linked").symlink_to(outside.parent)
    project.script("new.py", code, "lib==1.0")
    project.script("forked.py", code, "lib==1.0", settings='preload = ["json"]')
    command = [*AS_ANOTHER_USER, sys.executable, "-m", "pinproof", "run", "--json", "new.py", "forked.py"]
    env = os.environ | {name: str(value) for name, value in project.env.items()}
    results = json.loads(subprocess.run(command, cwd=project.folder, env=env, capture_output=True).stdout)["results"]
    assert [(result["outcome"], result["signature"]) for result in results] == [("pass", None)] * 2
    assert (outside.read_text(), (project.folder / "data/a.txt").read_text()) == ("1", "1")
