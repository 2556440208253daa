"""The locks of the real Poetry, PDM and pipenv, compared with what each tool exports from them."""

import pytest

from pinproof.project.pins.reader import read_pins
from support.locking import PLATFORMS, exported, installed, shell

pytestmark = pytest.mark.releases

POETRY = """
[tool.poetry]
name = "app"
version = "1"
description = ""
authors = []
extras = {{ plots = ["plot"] }}
source = [{{ name = "ours", url = "{url}" }}]
group.dev.dependencies = {{ lint = "*" }}
group.docs = {{ optional = true, dependencies = {{ book = "*" }} }}

[tool.poetry.dependencies]
python = "~3.10 || ~3.11 || ~3.12"
top = {{ version = "*", extras = ["fast"] }}
fork = [{{ version = "1", python = "<3.11" }}, {{ version = "2", python = ">=3.11" }}]
plot = {{ version = "*", optional = true }}
"""
PDM = """
[project]
requires-python = ">=3.10,<3.13"
dependencies = ["top[fast]", "strict"]
[dependency-groups]
dev = ["lint"]
[tool.pdm]
distribution = false
source = [{{ name = "pypi", url = "{url}" }}]
resolution.overrides = {{ core = "2" }}
"""
PIPFILE = """
[[source]]
name = "ours"
url = "${OUR_INDEX}"
verify_ssl = false
[packages]
top = { version = "*", extras = ["fast"] }
plot = { version = "*", sys_platform = "== 'linux'" }
[dev-packages]
lint = "==1"
"""
EVERYWHERE = {"top": "1", "core": "2", "speed": "2"}


@pytest.fixture(autouse=True)
def _releases(index):
    index.html = True  # Poetry 1 reads no other kind of page.
    needs = ["core!=1.5", "colour; sys_platform == 'win32'", "speed; extra == 'fast'"]
    index.publish("top", "1", requires=needs, headers="Provides-Extra: fast")
    index.publish("strict", "1", requires=["core<2"])
    for name in ("core", "fork", "lint", "colour", "speed", "plot", "book"):
        for version in "12":
            index.publish(name, version)


def agreed(user, name, exporting):
    """The lock as it reads on the first platform, once it is seen to agree with the export on each."""
    text = shell(user, exporting)
    files = [read_pins(str(user.folder / name), markers) for markers in PLATFORMS]
    assert list(map(installed, files)) == [exported(text, markers) for markers in PLATFORMS]
    return files[0]


def assert_is_from(index, file, url):
    assert (file.pinned["core"].index or file.indexes[0]).url == url
    assert index.projects["core"][1].hash in file.pinned["core"].hashes


# Poetry 1 writes neither groups nor markers into its lock, so it is read in another way.
@pytest.mark.parametrize("poetry", ["poetry", "poetry==1.8.5"])
def test_poetry(user_with, index, poetry):
    user = user_with(poetry, "poetry-plugin-export")
    user.write("pyproject.toml", POETRY.format(url=index.url))
    shell(user, "poetry lock")
    file = agreed(user, "poetry.lock", "poetry export --with dev")
    assert installed(file) == EVERYWHERE | {"fork": "2", "lint": "2"}
    assert {"plot", "book"} <= file.versions.keys()
    assert [file.allows(python) for python in ("3.9", "3.10", "3.12", "3.13")] == [False, True, True, False]
    assert_is_from(index, file, index.url)
    whole = agreed(user, "poetry.lock[plots,docs]", "poetry export --with dev,docs --extras plots")
    assert {"plot", "book"} <= installed(whole).keys()


def test_pdm(user_with, index):
    user = user_with("pdm[locked]")
    user.write("pyproject.toml", PDM.format(url=index.url))
    shell(user, "pdm lock")
    file = agreed(user, "pdm.lock", "pdm export")
    assert installed(file) == EVERYWHERE | {"strict": "1", "lint": "2"}
    assert [file.allows(python) for python in ("3.9", "3.10", "3.13")] == [False, True, False]
    assert_is_from(index, file, index.url)
    user.write("job.py", "import strict, core; assert core.VERSION == '2'")
    assert user("check", "job.py", "--head", "pdm.lock", "--json").json["verdict"] == "safe"


def test_pipenv(user_with, index, monkeypatch):
    monkeypatch.setenv("OUR_INDEX", index.url)
    user = user_with("pipenv", PIPENV_IGNORE_VIRTUALENVS="1", PIP_FIND_LINKS="")
    user.write("Pipfile", PIPFILE)
    assert "Run `pipenv lock`" in user("doctor", "--lock", "Pipfile").stderr
    shell(user, "pipenv lock")
    file = agreed(user, "Pipfile.lock", "pipenv requirements")
    assert (installed(file), file.versions["lint"]) == (EVERYWHERE | {"plot": "2"}, "1")
    assert_is_from(index, file, index.url)
    assert "lint" in installed(agreed(user, "Pipfile.lock[develop]", "pipenv requirements --dev"))
    user.write("job.py", "import lint")
    refused = user("bump", "Pipfile.lock", "job.py", "--write")
    assert (refused.code, "`pipenv upgrade NAME==VERSION`" in refused.stderr) == (2, True)
