"""An edit to anything that a cell could see is never answered with a stored result."""

import functools
import os
import subprocess

import pytest

from pinproof.plan.manifest import Inputs
from pinproof.run import libraries, workspace
from pinproof.run.snapshot import Snapshot
from support.user import User

pytestmark = pytest.mark.in_process

# Outside the project, a file counts if the cell is seen to use it. Each case is a script, and the file that is then
# changed or made in the folder OUT.
EDITS = {
    "a_module": ("import helper", "helper.py"),
    "a_module_in_a_fork": ("import helper", "helper.py"),
    "a_missing_module": ("try: import absent\nexcept ImportError: pass", "absent.py"),
    "a_missing_namespace_package": ("try: import space.inner\nexcept ImportError: pass", "space/inner.py"),
    "a_module_of_a_subprocess": (
        "subprocess.run([sys.executable, '-c', 'import helper'], cwd=OUT, env={}, check=True)",
        "helper.py",
    ),
    "a_shell_script": ("os.system(f'sh {OUT}/tool.sh')", "tool.sh"),
    "a_data_file": ("(OUT / 'rows.csv').read_text()", "rows.csv"),
    "a_relative_path": ("open(os.path.relpath(OUT / 'rows.csv'))", "rows.csv"),
    "a_file_read_under_a_mock": ("with mock.patch('builtins.open'): (OUT / 'rows.csv').read_text()", "rows.csv"),
    "a_listed_folder": ("list((OUT / 'cases').glob('*'))", "cases/new"),
    "a_database": ("import sqlite3; sqlite3.connect(OUT / 'store.db')", "store.db"),
    "native_data_named_by_a_variable": ("native(os.environ['MODEL'])", "cases/weights.bin"),
    "native_data_named_by_a_relative_path": ("native(os.environ['NEARBY'])", "cases/weights.bin"),
    "native_data_named_by_inputs": ("native(OUT / 'cases/weights.bin')", "cases/weights.bin"),
    "data_linked_into_the_working_folder": ("os.symlink(OUT, 'o'); open('o/cases/weights.bin')", "cases/weights.bin"),
}
SETTINGS = {
    "a_module_in_a_fork": 'preload = ["json"]',
    "native_data_named_by_a_variable": 'pass_env = ["MODEL"]',
    "native_data_named_by_a_relative_path": 'pass_env = ["NEARBY"]',
    "native_data_named_by_inputs": 'inputs = ["../outside/native_data_named_by_inputs/cases"]',
}
PRESENT = ("helper.py", "tool.sh", "rows.csv", "store.db", "cases/weights.bin")
# What a cell read is changed before its result could be stored.
MEANWHILE = {
    "edited": "(OUT / 'rows.csv').read_text(); (OUT / 'rows.csv').write_text('2')",
    "removed": "(OUT / 'rows.csv').read_text(); (OUT / 'rows.csv').unlink()",
    "added_to_a_folder": "os.listdir(OUT); os.mkdir(OUT / 'more')",
}
START = """
import ctypes, os, pathlib, subprocess, sys
from unittest import mock
OUT = pathlib.Path({outside!r})
sys.path.append(str(OUT))
def native(file): assert ctypes.CDLL(None).open(os.fsencode(file), 0) > 0
"""


@pytest.fixture(scope="module")
def states(new_user):
    """Whether each script's result is stored, before the edits and after."""
    user, _ = new_user()
    outside = User(user.folder.parent / "outside")
    scripts = {name: code for name, (code, _) in EDITS.items()} | MEANWHILE | {"untouched": "import helper"}
    for name, code in scripts.items():
        for file in PRESENT:
            outside.write(f"{name}/{file}")
        user.script(
            f"{name}.py", START.format(outside=str(outside.folder / name)) + code, settings=SETTINGS.get(name, "")
        )
    user.env["MODEL"] = outside.folder / "native_data_named_by_a_variable/cases/weights.bin"
    user.env["NEARBY"] = "../outside/native_data_named_by_a_relative_path/cases/weights.bin"
    files = [f"{name}.py" for name in scripts]

    def stored():
        cells = user.run(*files, "--dry-run").json["cells"]
        return {cell["id"].partition("-")[0]: cell["state"] == "cached" for cell in cells}

    ran = user.run(*files, "--jobs", 1)
    assert ran.code == 0, ran.stdout
    before = stored()
    for name, (_, file) in EDITS.items():
        outside.write(f"{name}/{file}", "# edited")
    outside.write("untouched/rows.csv", "edited")
    return before, stored()


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_outside_the_project_is_noticed(states, name):
    assert [stored[name] for stored in states] == [True, False]


@pytest.mark.parametrize("name", MEANWHILE)
def test_a_change_during_the_run_keeps_the_result_out_of_the_store(states, name):
    assert not states[0][name]


def test_other_edits_outside_the_project_rerun_nothing(states):
    assert states[1]["untouched"]


def test_a_new_case_in_a_folder_that_pytest_lists_on_a_tests_behalf_is_noticed(user):
    cases = User(user.folder.parent / "cases")
    cases.write("1.txt", "good")
    code = f"""
        import pathlib, pytest
        @pytest.mark.parametrize("case", pathlib.Path({str(cases.folder)!r}).glob("*.txt"))
        def test_it(case): assert case.read_text() == "good"
    """
    user.write("test_it.py", code)
    assert [user.run("test_it.py").only["cached"] for _ in range(2)] == [False, True]
    cases.write("2.txt", "bad")
    assert user.run("test_it.py").only["outcome"] == "fail"


def _same_size_and_time(path):
    status = path.stat()
    path.write_text("2" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _git(project, *words):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", *words], cwd=project, check=True)


# Each change to a project, and whether it counts.
CHANGES = {
    "a source file": (lambda p: _same_size_and_time(p / "src/a.py"), True),
    "a large file": (lambda p: _same_size_and_time(p / "model.ckpt"), True),
    "one of many files": (lambda p: _same_size_and_time(p / "data/7"), True),
    "a hidden file": (lambda p: (p / ".config/a").write_text("2"), True),
    "a file behind a link": (lambda p: (p / "linked/a").write_text("2"), True),
    "a new file": (lambda p: (p / "src/b.py").touch(), True),
    "a new empty folder": (lambda p: (p / "fixtures").mkdir(), True),
    "a removed file": (lambda p: (p / "src/a.py").unlink(), True),
    "a file made executable": (lambda p: (p / "src/a.py").chmod(0o755), True),
    "a tag": (lambda p: _git(p, "tag", "v1"), True),
    "a touched file": (lambda p: (p / "src/a.py").touch(), False),
    "git's index": (lambda p: _git(p, "add", "src"), False),
    "bytecode": (lambda p: User(p).write("src/__pycache__/a.pyc"), False),
    "an environment": (lambda p: User(p).write("venv/pyvenv.cfg"), False),
    "reports": (lambda p: [User(p).write(name) for name in (".pinproof-report", "report.md", "logs/a.log")], False),
    "a file among the logs": (lambda p: [User(p).write(name) for name in (".pinproof-report", "logs/last.pt")], True),
    "an excluded folder": (lambda p: User(p).write("src/runs/1/log"), False),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_snapshot_changes_with_all_that_a_cell_could_see(tmp_path, name):
    project = User(tmp_path / "project")
    for file in ("src/a.py", ".config/a", "../elsewhere/a", *(f"data/{n}" for n in range(501))):
        project.write(file, "1")
    project.write("model.ckpt", "1" * 2_000_000)
    (project.folder / "linked").symlink_to("../elsewhere")
    _git(project.folder, "init", "-q")
    _git(project.folder, "commit", "-q", "--allow-empty", "-m", "first")
    inputs = Inputs((str(project.folder),), (f"{project.folder}/*/runs",))
    before = Snapshot(inputs)
    change, counts = CHANGES[name]
    change(project.folder)
    assert (Snapshot(inputs).digest != before.digest) == counts


def test_a_file_that_was_away_and_is_back_shows_that_the_snapshot_did_not_hold_throughout(tmp_path):
    """As when someone switches branches while a cell runs, and back again."""
    test = User(tmp_path).write("tests/test_fails.py", "def test_it(): assert False")
    snapshot = Snapshot(Inputs((str(tmp_path),)))
    assert snapshot.is_current()
    test.rename(tmp_path / "away")
    assert not snapshot.is_current()
    (tmp_path / "away").rename(test)
    os.utime(test, (0, 0))
    assert (snapshot.is_current(), Snapshot(Inputs((str(tmp_path),))).digest) == (False, snapshot.digest)


def test_inputs_narrows_what_counts_and_a_run_says_why_a_cell_runs_again(user):
    for file in ("data/read.txt", "data/unread.txt", "src/a.py"):
        user.write(file)
    user.script("whole.py", "")
    user.script("narrow.py", "open('data/read.txt')", settings='inputs = ["src"]')
    user.script("less.py", "", settings='inputs = ["!data"]')
    files = ("whole.py", "narrow.py", "less.py")

    def reasons(*options):
        return [cell["reason"] for cell in user.run(*files, "--dry-run", *options).json["cells"]]

    assert user.run(*files).code == 0
    assert reasons("--env", "A=1") == ["its variables changed"] * 3
    user.write("data/unread.txt", "edited")
    assert reasons() == ["data/unread.txt changed", None, None]
    user.write("data/read.txt", "edited")
    assert [bool(reason) for reason in reasons()] == [True, True, False]
    user.write("src/a.py", "# edited")
    assert "runs again: src/a.py changed" in user.run("narrow.py").stderr

    user.script("narrow.py", "", settings='inputs = ["scr"]')
    assert "matches 'scr'" in user.run("narrow.py").json["error"]


def test_a_project_with_too_many_files_runs_and_is_not_stored(user):
    user.script("job.py", "")
    for number in range(5):
        user.write(f"data/{number}/a")
    runs = [user.run("job.py", env={"PINPROOF_MAX_FILES": 3}) for _ in range(2)]
    assert not runs[1].only["cached"]
    assert "PINPROOF_MAX_FILES" in runs[1].stderr


def test_a_new_program_reruns_only_the_cells_that_it_may_change(user, tmp_path, monkeypatch):
    programs = tmp_path / "bin"
    programs.mkdir()
    monkeypatch.setattr(workspace, "_SYSTEM_PATH", str(programs))  # A test cannot install into /usr/bin.
    scripts = {
        "test_unrelated": "def test_it(): subprocess.run([sys.executable, '-c', ''])",
        "asks_for_another": "shutil.which('sox')",
        "asks_for_it": "shutil.which('ffmpeg')",
        "starts_a_shell": "os.system('command -v ffmpeg')",
        "fails": f"assert os.access('{programs}/ffmpeg', os.F_OK)",
    }
    files = [user.script(f"{name}.py", f"import os, shutil, subprocess, sys\n{code}") for name, code in scripts.items()]
    assert user.run(*files).code == 1
    (programs / "ffmpeg").touch()
    cells = user.run(*files, "--dry-run").json["cells"]
    kept = {cell["id"].partition("-")[0] for cell in cells if cell["state"] == "cached"}
    assert kept == {"test_unrelated", "asks_for_another"}


def test_a_new_library_reruns_only_some_cells_and_a_lost_one_all(user, tmp_path, monkeypatch):
    def kept_with(*paths):
        (tmp_path / "list").write_text("\0".join(["", *paths, ""]))
        libraries.installed.cache_clear()
        cells = user.run(*files, "--dry-run").json["cells"]
        return {cell["id"].partition("-")[0] for cell in cells if cell["state"] == "cached"}

    monkeypatch.setattr(libraries, "LIST", tmp_path / "list")  # A test cannot install into /usr/lib.
    monkeypatch.setattr(libraries, "installed", functools.cache(libraries.installed.__wrapped__))
    user.write("optional.so", "This is no library.")
    scripts = {
        "unrelated": "import _csv, _decimal",
        "asks_by_name": "with contextlib.suppress(OSError): ctypes.CDLL('libnothing.so.1')",
        "asks_ldconfig": "ctypes.util.find_library('nothing')",
        "does_without": "with contextlib.suppress(ImportError): import optional",
        "fails": "assert False",
    }
    files = [user.script(f"{name}.py", f"import contextlib, ctypes.util\n{code}") for name, code in scripts.items()]
    assert kept_with("/lib/libm.so.6") == set()
    assert user.run(*files).code == 1
    assert kept_with("/lib/libm.so.6") == set(scripts)
    assert kept_with("/lib/libm.so.6", "/lib/libjq.so.1") == {"unrelated"}
    assert kept_with("/lib/libm.so.6", "/usr/local/lib/libm.so.6") == set()
    assert kept_with("/lib/libjq.so.1") == set()


def test_a_result_answers_only_the_question_that_was_asked(user):
    user.script("job.py", "")
    assert user.run("job.py").code == 0
    others = (["--seed", 1], ["--profile", "full"], ["--device", "simulated"], ["--repeat", 2], ["--", "-k", "x"])
    others += (["--smoke", 5],)
    states = [user.run("job.py", "--dry-run", *words).json["cells"][0]["state"] for words in ([], *others)]
    assert states == ["cached"] + ["run"] * len(others)
