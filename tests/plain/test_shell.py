"""A project's own tests and scripts run in the user's shell, less its credentials and what would redirect Python."""

import json
import os
import shlex

import pytest

from pinproof.system import shell

REPORTS = """
import getpass, json, os, shutil, time
print(json.dumps({
    "variables": dict(os.environ),
    "has_data": os.path.exists(os.path.expanduser("~/data")),
    "has_tool": bool(shutil.which("mytool")),
    "name": getpass.getuser(),
    "hour": time.localtime(0).tm_hour,
    "hash": hash("a"),
}))
"""
SHELL = {"TZ": "JST-9", "LOGNAME": "ada", "DATABASE_URL": "sqlite://", "HF_TOKEN": "abcdef123456", "PYTHONOPTIMIZE": 1}


@pytest.fixture
def at_home(user, tmp_path):
    user.write("../home/data")
    user.write("../home/bin/mytool", "#!/bin/sh").chmod(0o755)
    user.env |= {**SHELL, "HOME": tmp_path / "home", "PATH": f"{os.environ['PATH']}:{tmp_path}/home/bin"}
    return user


def seen(user, result):
    return json.loads(user.log(result))


def test_a_script_gets_the_users_shell_and_one_with_inputs_a_clean_environment(at_home):
    at_home.script("own.py", REPORTS)
    at_home.script("forked.py", REPORTS, settings='preload = ["json"]')
    at_home.script("declared.py", REPORTS, settings='inputs = ["."]')
    ran = at_home.run("own.py", "forked.py", "declared.py")
    own, forked, declared = (seen(at_home, result) for result in ran.results)
    facts = [(each["has_data"], each["has_tool"], each["name"], each["hour"]) for each in (own, forked, declared)]
    assert facts == [(True, True, "ada", 9), (True, True, "ada", 9), (False, False, "pinproof", 0)]
    assert SHELL.keys() - own["variables"].keys() == {"HF_TOKEN", "PYTHONOPTIMIZE"}
    assert "DATABASE_URL" not in declared["variables"]
    (line,) = (line for line in ran.stderr.splitlines() if "held back" in line)
    assert ("HF_TOKEN" in line, "PYTHONOPTIMIZE" in line, "DATABASE_URL" in line) == (True, True, False)

    passed = at_home.run("own.py", "--env", "HF_TOKEN", "--env", "PYTHONOPTIMIZE")
    assert SHELL.keys() <= seen(at_home, passed.only)["variables"].keys()
    assert "HF_TOKEN" not in passed.stderr


@pytest.mark.slow
def test_the_hash_seed_is_drawn_anew_and_a_failures_command_repeats_it(user, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    user.script("job.py", f"{REPORTS}raise SystemExit(1)")
    first = user.run("job.py").only
    hashes = [seen(user, first)["hash"], seen(user, user.run("job.py").only)["hash"]]
    again = user(*shlex.split(first["reproduce"])[1:], "--json").only
    assert (again["hash_seed"], seen(user, again)["hash"]) == (first["hash_seed"], hashes[0])
    assert hashes[0] != hashes[1]
    assert user.run("job.py", env={"PYTHONHASHSEED": 7}).only["hash_seed"] == 7


def test_a_skip_names_the_credentials_that_were_held_back(at_home):
    code = """
        import os, pytest
        @pytest.mark.skipif(not os.getenv("HF_TOKEN"), reason="no account")
        def test_hub(): pass
        def test_unit(): pass
    """
    at_home.write("test_it.py", code)
    assert any("--env HF_TOKEN" in note for note in at_home.run("test_it.py").only["notes"])


def test_the_programs_of_the_users_active_environment_leave_the_path(monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", "/project/.venv")
    monkeypatch.setenv("PATH", "/project/.venv/bin:/opt/tools:/usr/bin")
    assert shell.current().variables["PATH"] == "/opt/tools:/usr/bin"


def test_console_scripts_are_found_although_the_caches_path_holds_a_colon(user, index, tmp_path):
    index.publish("tool", "1.0", "def main(): pass", entry_points="[console_scripts]\ntool = tool:main")
    user.script("job.py", "import subprocess; subprocess.run(['tool'], check=True)", "tool==1.0")
    result = user.run("job.py", env={"PINPROOF_CACHE_DIR": tmp_path / "job:12"}).only
    assert (result["outcome"], result["notes"]) == ("pass", [])
