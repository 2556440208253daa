"""The commit that `pinproof check` compares a checkout with, in real git repositories."""

import subprocess

import pytest

from pinproof.base.errors import InputError
from pinproof.system.branch import Checkout
from pinproof.system.git import GitFailed


class PlainGit:
    """The real git without a supervisor, which would take ten times as long to start as git does."""

    def exchange(self, doing, given, *words, env):
        done = subprocess.run(["git", *words], capture_output=True, check=False)
        if done.returncode:
            raise GitFailed(f"git could not {doing}")
        return done.stdout


@pytest.fixture
def origin(tmp_path, git):
    """main has the commits first, fork and later. The branch `bump` leaves it at fork, and has one and two."""
    git(tmp_path, "init", "-b", "main", "origin")
    folder = tmp_path / "origin"
    for step in ("first", "fork", "-b bump", "one", "two", "-q main", "later"):
        git(folder, *(["checkout", *step.split()] if " " in step else ["commit", "--allow-empty", "-m", step]))
    return folder


@pytest.fixture
def bases(git, monkeypatch):
    def bases(folder):
        monkeypatch.chdir(folder)
        return [git(folder, "log", "-1", "--format=%s", each.commit) for each in Checkout(PlainGit()).bases()]

    return bases


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("checkout bump", ["fork"]),
        ("checkout --detach bump", ["fork"]),
        ("branch -m stable; checkout bump", ["fork"]),
        ("checkout bump; branch develop", ["fork"]),
        ("checkout bump; branch develop HEAD~1", ["one"]),
        ("checkout -b fresh", ["later"]),
        ("status", ["later", "fork"]),
        ("branch -m stable; branch -D bump", ["later", "fork"]),
        ("checkout --detach main; merge -m merged bump", ["later"]),
        # The first parent is the branch's own last commit, so it has the new pins already.
        ("checkout --detach bump; merge -m merged main", ["later"]),
        ("merge -m merged bump; checkout --detach", ["merged", "later"]),
    ],
)
def test_without_a_remote(origin, git, bases, steps, expected):
    for step in steps.split(";"):
        git(origin, *step.split())
    assert bases(origin) == expected


def test_a_clone_asks_its_remote_and_counts_what_was_not_pushed(origin, git, bases, tmp_path):
    git(origin, "branch", "-m", "stable")
    git(origin, "branch", "other")
    git(tmp_path, "clone", origin, "clone")
    for message in ("unpushed", "also unpushed"):
        git(tmp_path / "clone", "commit", "--allow-empty", "-m", message)
    assert bases(tmp_path / "clone") == ["later"]
    git(tmp_path / "clone", "checkout", "bump")
    assert bases(tmp_path / "clone") == ["fork"]


def test_a_shallow_clone_is_told_what_to_fetch_and_no_base_is_guessed(origin, git, bases, tmp_path):
    git(tmp_path, "clone", "--depth=2", "--branch=bump", origin.as_uri(), "clone")
    clone = tmp_path / "clone"
    with pytest.raises(InputError, match="`git fetch --unshallow origin main:main`"):
        bases(clone)
    git(clone, "fetch", "--unshallow", "origin", "main:main")
    assert bases(clone) == ["fork"]


def test_a_shallow_merge_commit_needs_its_first_parent(origin, git, bases, tmp_path):
    git(origin, "checkout", "-b", "merge")
    git(origin, "merge", "-m", "merged", "bump")
    git(tmp_path, "init", "clone")
    for step in (f"remote add origin {origin.as_uri()}", "fetch --depth=1 origin merge", "checkout FETCH_HEAD"):
        git(tmp_path / "clone", *step.split())
    with pytest.raises(InputError, match="lacks the merge commit's first parent") as refusal:
        bases(tmp_path / "clone")
    git(tmp_path / "clone", *str(refusal.value).split("`")[1].split()[1:])
    assert bases(tmp_path / "clone") == ["later"]


def test_outside_a_repository_the_files_have_to_be_named(tmp_path, bases):
    with pytest.raises(InputError, match=r"--base old\.txt --head"):
        bases(tmp_path)
