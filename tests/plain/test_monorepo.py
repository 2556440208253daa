"""A project may be a part of a larger one, whose folder, settings and commit then count too."""

import subprocess

import pytest

from pinproof.plan.loading import load_targets
from pinproof.system.views.snapshot import Snapshot
from support.user import User


@pytest.mark.parametrize(
    ("files", "stand", "root", "start"),
    [
        ([".git/HEAD"], "app", "app", "app"),
        ([".git/HEAD"], "docs", "", "docs"),
        ([".git/HEAD", "pytest.ini"], "app", "", "app"),
        ([".git/HEAD", "pytest.ini", "app/pytest.ini"], "app", "app", "app"),
        # These settings belong to no project, or to another repository.
        (["pytest.ini"], "", "app", "app"),
        ([".git/HEAD", "pytest.ini", "app/.git/HEAD"], "", "app", "app"),
    ],
)
def test_the_root_is_as_wide_as_a_plain_run_needs(tmp_path, monkeypatch, files, stand, root, start):
    for file in (*files, "app/setup.py", "app/test_it.py", "docs/index.md"):
        User(tmp_path).write(file)
    monkeypatch.chdir(tmp_path / stand)
    (target,) = load_targets([str(tmp_path / "app/test_it.py")])
    assert (target.root, target.start, target.project.root) == (tmp_path / root, tmp_path / start, tmp_path / "app")
    assert target.inputs.paths == (str(tmp_path / root),)


@pytest.mark.parametrize("folder", ["main", "main/app", "worktree", "worktree/app"])
def test_a_commit_or_a_tag_changes_the_state_of_a_member_and_of_a_worktree(tmp_path, folder):
    def git(where, *words):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.invalid"]
        subprocess.run(["git", "-C", tmp_path / where, *identity, *words], check=True, capture_output=True)

    User(tmp_path).write("main/app/setup.py")
    for words in (["init"], ["add", "."], ["commit", "-m", "one"], ["worktree", "add", "../worktree"]):
        git("main", *words)
    states = []
    for words in (["log"], ["status"], ["commit", "--allow-empty", "-m", "two"], ["tag", "v1"]):
        git(folder, *words)
        states.append(Snapshot([str(tmp_path / folder)]).digest)
    assert [states.index(state) for state in states] == [0, 0, 2, 3]


def test_settings_that_plain_pytest_would_read_are_not_ignored_in_silence(tmp_path, monkeypatch, capsys):
    settings = User(tmp_path).write("pytest.ini")
    monkeypatch.chdir(User(tmp_path).write("tests/test_it.py").parent)
    load_targets([])
    assert f"ignoring {settings}" in capsys.readouterr().err
