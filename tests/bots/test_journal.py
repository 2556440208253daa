"""`bump --write` keeps what a file is, and the next command settles a write that was killed."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pinproof.rewriting import journal

OLD = {"pyproject.toml": b"lib==1.0\nfine\n", "uv.lock": b"lib 1.0\nold 1.0\nfine 1.0\n"}
NEW = {"pyproject.toml": b"lib==2.0\nfine\n", "uv.lock": b"lib 2.0\nfine 1.0\n"}
# Kills itself before the given call of those that open, write, cut, flush or remove a file.
KILLED = f"""
import os, sys
from pathlib import Path
from pinproof.rewriting import journal

left = int(sys.argv[1])
def count(frame, event, called):
    global left
    if event == "c_call" and called.__name__ in ("open", "write", "truncate", "fsync", "unlink"):
        if called.__name__ == "truncate":
            called.__self__.flush()
        if (left := left - 1) < 0:
            os.kill(os.getpid(), 9)
old, new = {OLD}, {NEW}
sys.setprofile(count)
journal.write({{Path.cwd() / name: (old[name], new[name]) for name in old}}, Path.cwd())
"""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    (tmp_path / "project").mkdir()
    monkeypatch.setenv("PINPROOF_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path / "project")
    put(OLD)


def put(contents):
    for name, content in contents.items():
        Path(name).write_bytes(content)


def held():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def write():
    journal.write({Path.cwd() / name: (OLD[name], NEW[name]) for name in OLD}, Path.cwd())


def leave_journal(old=OLD, new=NEW):
    Path(journal.NAME).write_text(json.dumps({name: [old[name].decode(), new[name].decode()] for name in old}))


def test_killed_at_any_step_the_files_agree_again_after_the_next_command():
    seen = []
    while code := subprocess.run([sys.executable, "-c", KILLED, str(len(seen))], check=False).returncode:
        assert code == -signal.SIGKILL
        seen.append({name: held()[name] for name in OLD})
        journal.recover()
        assert held() == (NEW if seen[-1] == NEW else OLD)
        put(OLD)
    assert held() == NEW
    assert OLD | {"pyproject.toml": NEW["pyproject.toml"]} in seen
    assert any(each["uv.lock"] not in (OLD["uv.lock"], NEW["uv.lock"]) for each in seen)


def test_any_command_below_the_project_settles_it_and_says_so(tmp_path):
    leave_journal()
    put({"pyproject.toml": NEW["pyproject.toml"]})
    Path("below").mkdir()
    done = subprocess.run([sys.executable, "-m", "pinproof", "cache"], cwd="below", capture_output=True, check=True)
    Path("below").rmdir()
    assert b"../pyproject.toml, ../uv.lock was cut short. It is undone." in done.stderr
    assert held() == OLD


@pytest.mark.parametrize(
    ("edited", "content", "others", "said"),
    [
        ("pyproject.toml", NEW["pyproject.toml"] + b"# mine\n", NEW, "It is finished."),
        ("pyproject.toml", OLD["pyproject.toml"] + b"# mine\n", OLD, "It is undone."),
        ("uv.lock", OLD["uv.lock"] + b"more 1.0\n", OLD, "It is undone."),
        ("uv.lock", NEW["uv.lock"] + b"more 1.0\n", NEW, "It is finished."),
        ("uv.lock", b"lib 2.5\n", NEW, "lock again"),
        ("pyproject.toml", b"lib==3.0\nfine\n", OLD, "lock again"),
    ],
)
def test_an_edit_stays_and_the_other_file_follows_it(capsys, edited, content, others, said):
    leave_journal()
    put({"pyproject.toml": NEW["pyproject.toml"], edited: content})
    journal.recover()
    assert held() == others | {edited: content}
    message = capsys.readouterr().err
    assert (said in message, f"{edited} was edited since" in message) == (True, True)


def test_a_long_file_that_was_written_in_part_is_put_back():
    leave_journal({"uv.lock": b"a" * 9000}, {"uv.lock": b"b" * 10_000})
    put({"uv.lock": b"b" * 4096 + b"a" * 4904})
    journal.recover()
    assert held()["uv.lock"] == b"a" * 9000


@pytest.mark.parametrize("name", ["../outside", ".git/config"])
def test_a_journal_that_came_with_a_checkout_changes_nothing_beyond_its_files(name):
    Path(".git").mkdir()
    put({name: b"mine"})
    leave_journal(OLD | {name: b"theirs"}, NEW | {name: b"mine"})
    journal.recover()
    assert Path(name).read_bytes() == b"mine"


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, PermissionError])
def test_if_the_second_file_cannot_be_written_the_first_is_put_back(monkeypatch, trouble):
    def overwrite(file, content, real=journal._overwrite):
        if content == NEW["uv.lock"]:
            raise trouble
        real(file, content)

    monkeypatch.setattr(journal, "_overwrite", overwrite)
    with pytest.raises(trouble):
        write()
    assert held() == OLD


def test_links_and_the_mode_stay():
    Path("uv.lock").rename("../real.lock")
    Path("uv.lock").symlink_to("../real.lock")
    os.link("pyproject.toml", "../twin")
    Path("pyproject.toml").chmod(0o640)
    write()
    assert (held(), Path("uv.lock").is_symlink()) == (NEW, True)
    assert (Path("../twin").read_bytes(), Path("../twin").stat().st_mode & 0o777) == (NEW["pyproject.toml"], 0o640)


@as_root
def test_root_leaves_a_file_with_its_owner():
    os.chown("uv.lock", 1234, 4321)
    write()
    assert (held(), os.stat("uv.lock").st_uid, os.stat("uv.lock").st_gid) == (NEW, 1234, 4321)
