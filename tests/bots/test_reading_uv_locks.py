"""uv.lock and pylock.toml, made by the real uv and compared with what `uv export` says that they install."""

import pytest

from pinproof.base.errors import InputError
from pinproof.project.pins.reader import read_pins
from support.locking import PLATFORMS, exported, installed, shell, with_own_uv

HEAD = "[project]\nname = '{}'\nversion = '1'\nrequires-python = '>=3.10'\n"
GROUPS = """
dependencies = ["top[fast]"]
optional-dependencies = { plots = ["plot"] }
[dependency-groups]
dev = ["lint"]
docs = ["book", { include-group = "dev" }]
"""
FORKS = """
dependencies = ["core==1; python_version < '3.11'", "core==2; python_version >= '3.11' and sys_platform != 'darwin'"]
"""
CONFLICTS = """
dependencies = ["top"]
optional-dependencies = { cpu = ["core==1"], gpu = ["core==2", "plot"] }
[dependency-groups]
dev = ["lint==1"]
next = ["lint==2"]
[tool.uv]
conflicts = [[{ extra = "cpu" }, { extra = "gpu" }], [{ group = "dev" }, { group = "next" }]]
"""
OVERRIDES = """
dependencies = ["strict", "top"]
[tool.uv]
override-dependencies = ["core==2"]
exclude-dependencies = ["colour"]
"""
WORKSPACE = """
[tool.uv]
workspace.members = ["parts/*"]
sources.used.workspace = true
"""


@pytest.fixture
def user(user, index, tmp_path):
    index.publish("top", "1", requires=["core", "colour; sys_platform == 'win32'", "speed; extra == 'fast'"])
    index.publish("strict", "1", requires=["core<2"])
    for name in ("core", "lint", "colour", "speed", "plot", "book"):
        for version in "12":
            index.publish(name, version)
    return with_own_uv(user, tmp_path)


def lock(user, text):
    user.write("pyproject.toml", HEAD.format("app") + text)
    shell(user, "uv lock")


def read(user, name="uv.lock", folder=".", markers=PLATFORMS[0]):
    return read_pins(str(user.folder / name), markers, user.folder / folder)


def agreed(user, name="uv.lock", options="", folder="."):
    """What the lock installs on the first platform, once it is seen to be uv's answer on each."""
    text = shell(user, f"cd {folder} && uv export --frozen {options}")
    for markers in PLATFORMS:
        assert installed(read(user, name, folder, markers)) == exported(text, markers), markers
    return installed(read(user, name, folder))


@pytest.mark.parametrize(
    ("setting", "from_groups"),
    [
        ("", {"lint"}),
        ("default-groups = []", set()),
        *((f"default-groups = {x}", {"book", "lint"}) for x in ("['docs']", "'all'")),
    ],
)
def test_the_default_groups_are_installed_and_the_rest_only_gives_versions(user, setting, from_groups):
    lock(user, f"{GROUPS}[tool.uv]\n{setting}")
    assert agreed(user).keys() == {"top", "core", "speed", *from_groups}
    assert {"plot", "book", "lint"} <= read(user).versions.keys()
    assert {"plot", "book"} <= agreed(user, "uv.lock[plots,docs]", "--extra plots --group docs").keys()


def test_markers_choose_among_a_package_s_versions_also_in_a_pylock(user):
    lock(user, FORKS)
    shell(user, "uv export -o pylock.toml")
    assert agreed(user) == agreed(user, "pylock.toml") == {"core": "2"}
    assert [installed(read(user, markers=each)).get("core") for each in PLATFORMS] == ["2", "1", None, "2"]
    assert (read(user).allows("3.9"), read(user).allows("3.10")) == (False, True)


def test_of_extras_and_groups_that_conflict_one_can_be_named(user):
    lock(user, CONFLICTS)
    assert agreed(user)["lint"] == "1"
    assert "To install one, write" in read(user).ignored[0]
    assert agreed(user, "uv.lock[cpu]", "--extra cpu")["core"] == "1"
    both = agreed(user, "uv.lock[gpu,next]", "--extra gpu --group next --no-dev")
    assert both == {"top": "1", "core": "2", "plot": "2", "lint": "2"}
    for names, message in (("cpu,gpu", "cpu and gpu conflict"), ("gpus", "no extra or group 'gpus'.*gpu")):
        with pytest.raises(InputError, match=message):
            read(user, f"uv.lock[{names}]")


def test_overrides_and_exclusions_are_taken_from_the_lock_alone(user):
    lock(user, OVERRIDES)
    assert agreed(user) == {"strict": "1", "top": "1", "core": "2"}
    user.write("job.py", "import core, strict; assert core.VERSION == '2'")
    (user.folder / "pyproject.toml").unlink()
    assert user("check", "job.py", "--head", "uv.lock", "--json").json["verdict"] == "safe"


@pytest.mark.parametrize(
    ("root", "at_root"),
    [
        (HEAD.format("app") + "dependencies = ['used']\n", {"core"}),
        ("[dependency-groups]\ndev = ['speed']\n", {"core", "plot", "lint", "speed", "book"}),
    ],
    ids=["project", "no project"],
)
def test_a_workspace_installs_the_member_in_whose_folder_it_is_read(user, root, at_root):
    user.write("pyproject.toml", root + WORKSPACE)
    user.write(
        "parts/used/pyproject.toml",
        HEAD.format("used") + "dependencies = ['core']\n[dependency-groups]\ndev = ['book']",
    )
    user.write(
        "parts/apart/pyproject.toml",
        HEAD.format("apart") + "dependencies = ['plot']\n[dependency-groups]\ndev = ['lint']",
    )
    shell(user, "uv lock")
    assert agreed(user).keys() == at_root
    assert agreed(user, folder="parts/apart").keys() == {"plot", "lint"}


def test_a_script_s_lock(user):
    user.write(
        "job.py", "# /// script\n# requires-python = '>=3.10'\n" + FORKS.strip().replace("dep", "# dep") + "\n# ///\n"
    )
    shell(user, "uv lock --script job.py")
    assert agreed(user, "job.py.lock", "--script job.py") == {"core": "2"}


def test_a_lock_in_git_takes_its_default_groups_from_the_same_commit(user, git, monkeypatch):
    lock(user, f"{GROUPS}[tool.uv]\ndefault-groups = ['docs']")
    before = agreed(user)
    for words in (["init"], ["add", "."], ["commit", "-m", "Lock"]):
        git(user.folder, *words)
    lock(user, f"{GROUPS}[tool.uv]\ndefault-groups = []")
    monkeypatch.chdir(user.folder)
    assert installed(read_pins("HEAD:uv.lock", PLATFORMS[0])) == before != agreed(user)


def test_each_package_keeps_its_index_its_hash_and_its_commit(user, index, git, tmp_path):
    repository = tmp_path / "repository"
    user.write(repository / "sub/pyproject.toml", HEAD.format("far"))
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(repository, *words)
    lock(user, f"dependencies = ['core', 'far @ git+{repository.as_uri()}#subdirectory=sub']")
    shell(user, "uv export -o pylock.toml")
    for file in (read(user), read(user, "pylock.toml")):
        (core,), (far,) = file.entries, file.unindexed
        assert (core.index.url, core.hashes) == (index.url, {index.projects["core"][1].hash})
        assert far.url == f"git+{repository.as_uri()}@{git(repository, 'rev-parse', 'HEAD')}#subdirectory=sub"
