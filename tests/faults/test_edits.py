"""An edit to anything that a cell depended on is never answered with a stored result."""

import pytest

from pinproof.run import workspace
from pinproof.run.result_cache import Observation, ResultStore
from support.runs import check
from support.user import FORKED, IS_FORK

pytestmark = pytest.mark.in_process

# A script, and the file that is then changed or made.
EDITS = {
    "a_module": ("import helper_a", "helper_a.py"),
    "the_same_module_already_compiled": ("import helper_a", "helper_a.py"),
    "a_module_in_a_fork": (f"import helper_b; assert {IS_FORK}", "helper_b.py"),
    "a_missing_module": ("try: import helper_c\nexcept ImportError: pass", "helper_c.py"),
    "a_missing_namespace_package": ("try: import space.inner\nexcept ImportError: pass", "space/inner.py"),
    "a_module_of_a_subprocess": ("subprocess.run([sys.executable, '-c', 'import helper_d'], cwd=HERE)", "helper_d.py"),
    "a_shell_script": ("os.system(f'sh {HERE}/tool' + '.sh')", "tool.sh"),
    "a_data_file": ("(HERE / ('rows' + '.csv')).read_text()", "rows.csv"),
    "a_listed_folder": ("list((HERE / 'cases').glob('*'))", "cases/new"),
    "a_database": ("import sqlite3; sqlite3.connect(HERE / ('store' + '.db'))", "store.db"),
    "a_file_that_native_code_reads": ("native(HERE / 'cases' / 'weights.bin')", "cases/weights.bin"),
    "a_file_that_is_only_looked_for": ("(HERE / 'local.toml').exists()", "local.toml"),
    "a_folder_that_is_only_looked_for": ("(HERE / 'fixtures').exists()", "fixtures/new"),
    "native_data_of_a_computed_name": ("native(HERE / 'cases' / ('weights' + '.bin'))", "cases/weights.bin"),
    "native_data_in_a_format_string": ("native(f'{HERE}/cases/{\"weights\"}.bin')", "cases/weights.bin"),
    "native_data_above_the_code": ("native(HERE.parent / 'data' / 'raw' / 'table.h5')", "../data/raw/table.h5"),
    "native_data_named_by_a_variable": ("native(os.environ['MODEL'])", "../model"),
    "data_linked_into_the_working_folder": (
        "os.symlink(HERE, 'here'); open('here/cases/weights' + '.bin')",
        "cases/weights.bin",
    ),
    "a_module_of_a_subprocess_without_variables": (
        "subprocess.run([sys.executable, '-c', 'import helper_d'], cwd=HERE, env={}, check=True)",
        "helper_d.py",
    ),
    "a_module_on_a_passed_path_despite_preload": ("import shared", "../on_path/shared.py"),
}
SETTINGS = {
    "a_module_in_a_fork": FORKED,
    "native_data_named_by_a_variable": 'pass_env = ["MODEL"]',
    "a_module_on_a_passed_path_despite_preload": 'pass_env = ["PYTHONPATH"]\npreload = ["shared"]',
}
PRESENT = ("helper_a.py", "helper_b.py", "helper_d.py", "tool.sh", "rows.csv", "store.db", "cases/weights.bin")
# What a cell read is changed before its result could be stored.
MEANWHILE = {
    "edited": "(HERE / NAME).read_text(); (HERE / NAME).write_text('2')",
    "removed": "(HERE / NAME).read_text(); (HERE / NAME).unlink()",
    "added_to_a_folder": "os.listdir(HERE); os.mkdir(HERE / 'more')",
}
START = """
import ctypes, os, pathlib, subprocess, sys
HERE = pathlib.Path(__file__).parent
NAME = 'rows' + '.csv'
def native(file): assert ctypes.CDLL(None).open(os.fsencode(file), 0) > 0
"""


@pytest.fixture(scope="module")
def states(new_user):
    """Whether each script's result is stored, before the edits and after. Each has a folder of its own."""
    user, _ = new_user()
    scripts = {name: code for name, (code, _) in EDITS.items()} | MEANWHILE | {"untouched": "import helper_a"}
    folders = {name: name for name in scripts} | {"the_same_module_already_compiled": "a_module"}
    for name, code in scripts.items():
        user.script(f"{folders[name]}/{name}.py", START + code, settings=SETTINGS.get(name, ""))
        for file in PRESENT:
            user.write(f"{folders[name]}/{file}")
    user.write("data/raw/table.h5")
    user.env |= {"MODEL": user.write("model"), "PYTHONPATH": user.write("on_path/shared.py").parent}
    files = [f"{folders[name]}/{name}.py" for name in scripts]

    def stored():
        cells = user.run(*files, "--dry-run").json["cells"]
        return {cell["id"].partition("-")[0]: cell["state"] == "cached" for cell in cells}

    ran = user.run(*files, "--jobs", 1)
    assert ran.code == 0, ran.stdout
    before = stored()
    for name, (_, file) in EDITS.items():
        user.write(f"{folders[name]}/{file}", "# edited")
    user.write("untouched/notes.md")
    user.write("untouched/helper_b.py", "# edited")
    return before, stored()


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_noticed(states, name):
    assert [stored[name] for stored in states] == [True, False]


@pytest.mark.parametrize("name", MEANWHILE)
def test_a_change_during_the_run_keeps_the_result_out_of_the_store(states, name):
    assert not states[0][name]


def test_other_edits_rerun_nothing(states):
    assert states[1]["untouched"]


def test_a_failure_is_not_remembered_once_its_tool_is_made_executable(user):
    tool = user.write("tool.sh", "#!/bin/sh")
    user.script("job.py", START + "subprocess.run([HERE / 'tool.sh'], check=True)")
    assert user.run("job.py").only["outcome"] == "fail"
    tool.chmod(0o755)
    assert user.run("job.py").only["outcome"] == "pass"


def test_a_failing_test_that_was_away_during_the_run_is_not_forgotten(user):
    """As when someone switches branches while the first cell runs, and back again later."""
    failing = user.write("tests/test_fails.py", "def test_it(): assert False")
    user.write("tests/test_passes.py", "def test_it(): pass")
    user.script("first.py", f"import os; os.unlink({str(failing)!r})")
    assert user.run("first.py", "tests", "--jobs", 1).code == 0
    user.write("tests/test_fails.py", "def test_it(): assert False")
    assert user.run("tests", "--dry-run").json["cells"][0]["state"] == "run"


def test_a_result_answers_only_the_question_that_was_asked(user):
    user.script("job.py", "")
    assert user.run("job.py").code == 0
    others = (["--seed", 1], ["--profile", "full"], ["--device", "simulated"], ["--repeat", 2], ["--", "-k", "x"])
    states = [user.run("job.py", "--dry-run", *words).json["cells"][0]["state"] for words in ([], *others)]
    assert states == ["cached"] + ["run"] * len(others)


def test_installing_a_program_on_the_machine_counts_as_an_edit(tmp_path, monkeypatch, request):
    """In this process, since a test cannot install into /usr/bin."""
    monkeypatch.setattr(workspace, "_SYSTEM_PATH", str(tmp_path / "bin"))
    request.addfinalizer(workspace.system_software.cache_clear)
    workspace.system_software.cache_clear()
    (tmp_path / "bin").mkdir()
    store = ResultStore(tmp_path / "results")
    store.put("key", Observation([check("unsupported", text="no ffmpeg")], 1.0, ""), ())
    assert store.get("key")
    (tmp_path / "bin/ffmpeg").touch()
    workspace.system_software.cache_clear()
    assert store.get("key") is None
