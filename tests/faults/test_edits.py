"""An edit to anything that a cell depended on is never answered with a stored result."""

import pytest

# A script, and the file that is then changed or made.
EDITS = {
    "a_module": ("import helper_a", "helper_a.py"),
    "the_same_module_already_compiled": ("import helper_a", "helper_a.py"),
    "a_module_in_a_fork": ("import helper_b", "helper_b.py"),
    "a_missing_module": ("try: import helper_c\nexcept ImportError: pass", "helper_c.py"),
    "a_missing_namespace_package": ("try: import space.inner\nexcept ImportError: pass", "space/inner.py"),
    "a_module_of_a_subprocess": ("subprocess.run([sys.executable, '-c', 'import helper_d'], cwd=HERE)", "helper_d.py"),
    "a_shell_script": ("os.system(f'sh {HERE}/tool' + '.sh')", "tool.sh"),
    "a_data_file": ("(HERE / ('rows' + '.csv')).read_text()", "rows.csv"),
    "a_listed_folder": ("list((HERE / 'cases').glob('*'))", "cases/new"),
    "a_database": ("import sqlite3; sqlite3.connect(HERE / ('store' + '.db'))", "store.db"),
    "a_file_that_native_code_reads": (
        "import ctypes; ctypes.CDLL(None).open(bytes(HERE / 'cases' / 'weights.bin'), 0)",
        "cases/weights.bin",
    ),
    "a_file_that_is_only_looked_for": ("(HERE / 'local.toml').exists()", "local.toml"),
}
PRESENT = ("helper_a.py", "helper_b.py", "helper_d.py", "tool.sh", "rows.csv", "store.db", "cases/weights.bin")
# What a cell read is changed before its result could be stored.
MEANWHILE = {
    "edited": "(HERE / NAME).read_text(); (HERE / NAME).write_text('2')",
    "removed": "(HERE / NAME).read_text(); (HERE / NAME).unlink()",
    "added_to_a_folder": "os.listdir(HERE); os.mkdir(HERE / 'more')",
}
START = "import os, pathlib, subprocess, sys\nHERE = pathlib.Path(__file__).parent\nNAME = 'rows' + '.csv'\n"


@pytest.fixture(scope="module")
def states(new_user):
    """Whether each script's result is stored, before the edits and after. Each has a folder of its own."""
    user, _ = new_user()
    scripts = {name: code for name, (code, _) in EDITS.items()} | MEANWHILE | {"untouched": "import helper_a"}
    folders = {name: name for name in scripts} | {"the_same_module_already_compiled": "a_module"}
    for name, code in scripts.items():
        user.script(f"{folders[name]}/{name}.py", START + code, settings='preload = ["json"]' if "fork" in name else "")
        for file in PRESENT:
            user.write(f"{folders[name]}/{file}")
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
