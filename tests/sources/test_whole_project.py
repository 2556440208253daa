"""One project that takes its packages from everywhere, through `check` and `bump --write`, with the real uv."""

import pytest

from support.locking import pins_of, shell, with_own_uv
from support.sources import asked, files_with
from support.user import PYTHON, User

PASSWORD = "hunter2-s3cret"
PYPROJECT = """
[project]
name = "app"
version = "1.0"
requires-python = ">={python}"
dependencies = ["acme==1.0", "torch", "tool", "lib"]

[tool.uv]
override-dependencies = ["lib>=1"]

[tool.uv.sources]
acme = {{ index = "corp" }}
torch = {{ index = "cpu" }}
tool = {{ git = "{git}", tag = "v1" }}

[[tool.uv.index]]
name = "corp"
url = "{corp}"
explicit = true

[[tool.uv.index]]
name = "cpu"
url = "{cpu}"
explicit = true
"""
JOB = """
import acme, lib, tool, torch

def test_sources():
    assert (acme.SOURCE, tool.SOURCE, torch.VERSION[-4:]) == ("corp", "git", "+cpu")

def test_work():
    assert acme.work() == 42
"""


@pytest.fixture
def user(user, tmp_path):
    """Real processes, so that nothing that they print or write can escape the checks."""
    return with_own_uv(User(user.folder, **user.env), tmp_path)


@pytest.mark.slow
def test_check_and_bump_keep_to_every_source(user, index, new_index, new_repository, git_server, cache):
    corp, cpu = new_index(credentials=f"me:{PASSWORD}", dated=False), new_index(html=True)
    for number in (1, 2, 3):
        version, date = f"{number}.0", f"2024-0{number}-01"
        # Only the project's override lets any lib satisfy acme.
        corp.publish("acme", version, f"SOURCE = 'corp'\ndef work(): return {42 * (number < 3)}", requires=["lib<1"])
        cpu.publish("torch", f"{version}+cpu", date=date)
        index.publish("lib", version, date=date)
        for namesake in ("acme", "tool", "torch"):
            index.publish(namesake, version, "SOURCE = 'public'\ndef work(): return 42")
    tool = new_repository("tool")
    commit, git = tool.commit("SOURCE = 'git'", tag="v1"), git_server.url(tool)
    user.env |= {"UV_INDEX_CORP_USERNAME": "me", "UV_INDEX_CORP_PASSWORD": PASSWORD}
    before = PYPROJECT.format(python=PYTHON, git=git.removeprefix("git+"), corp=corp.url, cpu=cpu.url)
    pyproject, lock = user.write("pyproject.toml", before), user.folder / "uv.lock"
    user.write("test_job.py", JOB)

    shell(user, "uv lock -P torch==1.0 -P lib==1.0")
    shell(user, "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm old")
    user.write("pyproject.toml", before.replace("acme==1.0", "acme==3.0"))
    shell(user, "uv lock --upgrade")
    checked = user("check", "test_job.py", "--json", "--base", "HEAD:uv.lock", "--head", "uv.lock")
    assert checked.json.get("verdict") == "regressed", checked.stdout + checked.stderr
    assert [(each["package"], each["good"], each["bad"]) for each in checked.json["culprits"]] == [
        ("acme", "2.0", "3.0")
    ]
    assert {each["package"]: each["to"] for each in checked.json["safe_part"]} == {"lib": "3.0", "torch": "3.0+cpu"}
    assert files_with(PASSWORD, user.folder, cache) == []

    shell(user, "git checkout -q .")
    bumped = user("bump", "uv.lock", "test_job.py", "--json", "--write")
    assert bumped.code == 0, bumped.stdout + bumped.stderr
    assert pins_of(user, "uv.lock") == {"acme": "2.0", "lib": "3.0", "torch": "3.0+cpu"}
    assert [(each["package"], each["blocked"]) for each in bumped.json["held"]] == [("acme", "3.0")]
    assert pyproject.read_text() == before.lstrip("\n").replace("acme==1.0", "acme==2.0")
    assert commit in lock.read_text()
    shell(user, "uv lock --check")
    ran = user.run("test_job.py")
    assert (ran.only["outcome"], ran.only["sources"]) == (
        "pass",
        {"acme": corp.url, "torch": cpu.url, "tool": f"{git}@{commit}"},
    )

    assert not any(PASSWORD in each.stdout + each.stderr for each in (checked, bumped, ran))
    assert files_with(PASSWORD, user.folder, cache) == []
    assert [name for name in ("acme", "tool", "app") if asked(index, f"/simple/{name}/")] == []
    assert not asked(index, "torch")
