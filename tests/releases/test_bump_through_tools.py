"""`bump --write` with the real Poetry, pip-tools and PDM. Only the tools come from the real index."""

import pytest

from support.locking import AS_OF, VERIFIED, pins_of, publish_releases, shell, snapshot
from support.user import PYTHON

pytestmark = pytest.mark.releases

POETRY = f"""
[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = "^{PYTHON}"
lib = "{{lib}}"  # A comment.
near = {{{{ path = "../near" }}}}

[tool.poetry.group.dev.dependencies]
fine = {{{{ version = "{{fine}}", source = "second" }}}}

[[tool.poetry.source]]
name = "first"
url = "{{url}}"

[[tool.poetry.source]]
name = "second"
url = "{{url}}"
priority = "explicit"
"""


@pytest.fixture
def user_with(user_with, index):
    publish_releases(index)

    def with_job(*packages, **env):
        user = user_with(*packages, **env)
        user.write("job.py", "import lib, fine")
        return user

    return with_job


@pytest.fixture
def poetry_user(user_with, index, tmp_path):
    user = user_with("poetry", "poetry-plugin-export")
    wheel = index.publish("near", "1.0")
    (tmp_path / wheel.name).write_bytes(wheel.data)
    text = POETRY.replace("../near", f"../{wheel.name}")
    user.pin = lambda lib, fine: user.write("pyproject.toml", text.format(lib=lib, fine=fine, url=index.url))
    user.pin("1.0", "1.0")
    shell(user, "poetry lock")
    return user


def bump(user, file, *options):
    ran = user("bump", file, "job.py", "--json", *AS_OF, *options)
    assert ran.code == 0, ran.stdout + ran.stderr
    return ran.json


def test_poetry_s_export_and_lock_get_the_verified_versions_and_its_pins_move(poetry_user):
    user = poetry_user
    shell(user, "poetry export --with dev -o pins.txt")
    bump(user, "pins.txt", "--write")
    assert pins_of(user, "pins.txt") == pins_of(user, "poetry.lock") == VERIFIED
    assert (user.folder / "pyproject.toml").read_text() == user.pin("2.0", "2.0").read_text()
    assert "pinproof" not in (user.folder / "poetry.lock").read_text()
    shell(user, "poetry check --lock")
    assert snapshot(user).keys() == {"job.py", "pyproject.toml", "poetry.lock", "pins.txt"}


def test_the_command_for_poetry_does_what_write_does(poetry_user):
    user = poetry_user
    user.pin("*", ">=1")
    shell(user, "poetry lock")
    before = snapshot(user)
    command = bump(user, "poetry.lock")["command"]
    assert snapshot(user) == before
    shell(user, f"{command} && poetry check --lock")
    by_command = snapshot(user)
    assert (pins_of(user, "poetry.lock"), by_command | {"poetry.lock": before["poetry.lock"]}) == (VERIFIED, before)
    (user.folder / "poetry.lock").write_bytes(before["poetry.lock"])
    bump(user, "poetry.lock", "--write")
    assert snapshot(user) == by_command


def test_pip_compile_renews_the_hashes_and_its_password_stays_out(user_with, index):
    user = user_with("pip-tools", PIP_INDEX_URL=index.url, PIP_FIND_LINKS="")
    user.write("requirements.in", "lib==1.0  # A comment.\nfine\n")
    shell(user, "pip-compile --generate-hashes -P fine==1.0")
    header = (user.folder / "requirements.txt").read_text().partition("fine==")[0]
    index.credentials = "me:hunter22"
    user.env["PIP_INDEX_URL"] = user.env["UV_DEFAULT_INDEX"] = index.url.replace("//", "//me:hunter22@")
    bump(user, "requirements.txt", "--write")
    assert pins_of(user, "requirements.txt") == VERIFIED
    assert (user.folder / "requirements.in").read_text() == "lib==2.0  # A comment.\nfine\n"
    assert (user.folder / "requirements.txt").read_text().startswith(header + "fine==2.0")
    shell(user, "uv venv ../check && uv pip install -p ../check --require-hashes -r requirements.txt")


@pytest.mark.parametrize("cooldown", ["", 'strategy.exclude-newer = "7d"'])
def test_pdm_s_lock_gets_the_verified_versions_and_a_pin_moves_and_its_hook_changes_no_file(user_with, index, cooldown):
    user = user_with("pdm[locked]")
    text = f"""
        [project]
        requires-python = ">={PYTHON}"
        dependencies = ["lib=={{}}"]  # A comment.
        [dependency-groups]
        dev = ["fine{{}}"]
        [tool.pdm]
        distribution = false
        scripts.post_lock = "pdm export -o exported.txt"
        source = [{{{{ name = "pypi", url = "{index.url}" }}}}]
    """
    user.write("pyproject.toml", text.format("1.0", "==1.0"))
    shell(user, "pdm lock")
    user.write("pyproject.toml", text.format("1.0", ""))
    shell(user, "pdm lock --update-reuse")
    user.write("pdm.toml", cooldown)
    user.write("pyproject.toml.before-bump", "The user's own.")
    assert "lib==1.0" in (user.folder / "exported.txt").read_text()
    before = snapshot(user)
    bump(user, "pdm.lock", "--write")
    assert pins_of(user, "pdm.lock") == VERIFIED
    shell(user, "pdm lock --check")
    after = snapshot(user)
    assert after["pyproject.toml"] == before["pyproject.toml"].replace(b"lib==1.0", b"lib==2.0")
    assert {name for name in after if after[name] != before.get(name)} == {"pyproject.toml", "pdm.lock"}
