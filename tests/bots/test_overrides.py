"""A project that overrides what its packages require gets what uv installs, and the reports say so."""

import pytest

from support.index import build_wheel
from support.uv import run_uv

PROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = ["old"]
[tool.uv]
{}
"""
SHOWS = """
import importlib.util, old
print("LIB", importlib.util.find_spec("lib") and __import__("lib").VERSION)
"""
SCOPED = 'override-dependencies = [{{ package = {{ name = "old", version = "{}" }}, dependencies = ["lib==2.0"] }}]'


@pytest.fixture(autouse=True)
def _releases(user, publish):
    publish("old", {"requires": ["lib<2"]})
    publish("lib", "", "", "", "raise ValueError('the bug')")
    user.write("job.py", SHOWS)


def installed(user, *options):
    result = user.run("job.py", *options).only
    assert result["outcome"] == "pass", result
    return user.log(result).split("LIB ")[1].split()[0], " ".join(result["notes"])


def lock_with(user, index, settings, name):
    user.write("pyproject.toml", PROJECT.format(settings))
    run_uv("lock", user.folder, index)
    (user.folder / "uv.lock").rename(user.folder / name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ('override-dependencies = ["lib>=2,<4"]', "overrides what any package requires of lib with lib<4,>=2"),
        (SCOPED.format("1.0"), "overrides what old 1.0 requires of lib with lib==2.0"),
        (SCOPED.format("9"), ""),
        ("""override-dependencies = ["lib; sys_platform == 'never'"]""", ""),
        ('exclude-dependencies = ["lib"]', "excludes lib from what any package requires"),
    ],
)
def test_a_run_has_what_uv_run_has(user, index, settings, label):
    user.write("pyproject.toml", PROJECT.format(settings))
    version, notes = installed(user)
    assert f"LIB {version}\n" == run_uv("run job.py", user.folder, index)
    assert label in notes
    # A lock carries its overrides, even without the project.
    (user.folder / "pyproject.toml").unlink()
    assert installed(user, "--with", "uv.lock")[0] == version


@pytest.mark.parametrize(
    "settings",
    ['override-dependencies = ["lib>=2"]', 'override-dependencies = ["lib==2.0"]', 'exclude-dependencies = ["lib"]'],
)
def test_an_override_never_replaces_a_pin(user, settings):
    user.write("pyproject.toml", PROJECT.format(settings))
    version, notes = installed(user, "--pin", "lib==3.0")
    assert version == "3.0"
    assert ("lib 3.0 overrides lib==2.0, which an override in pyproject.toml asks for" in notes) == ("==" in settings)


def test_an_override_never_replaces_a_local_package_with_its_namesake(user):
    user.write("pyproject.toml", PROJECT.format('override-dependencies = ["lib>=2"]'))
    name, data = build_wheel("lib", "2.5", {"lib.py": "VERSION = 'mine'"})
    (user.folder / name).write_bytes(data)
    assert installed(user, "--with", f"./{name}")[0] == "mine"


@pytest.mark.slow
def test_searches_move_an_overridden_package(user, index):
    lock_with(user, index, 'override-dependencies = ["lib==2.0"]', "base.lock")
    lock_with(user, index, 'override-dependencies = ["lib==4.0"]', "head.lock")
    (user.folder / "pyproject.toml").unlink()
    checked = user("check", "job.py", "--base", "base.lock", "--head", "head.lock", "--json").json
    bisected = user("bisect", "job.py", "--good", "base.lock", "--bad", "head.lock", "--json").json
    for answer in (checked, bisected):
        assert [(each["package"], each["good"], each["bad"]) for each in answer["culprits"]] == [("lib", "3.0", "4.0")]


@pytest.mark.slow
def test_the_override_of_one_side_does_not_excuse_the_other(user, index):
    lock_with(user, index, 'override-dependencies = ["lib==2.0"]', "base.lock")
    (user.folder / "pyproject.toml").unlink()
    user.write("head.txt", "old==1.0\nlib==3.0\n")
    assert user("check", "job.py", "--base", "base.lock", "--head", "head.txt", "--json").json["verdict"] == "regressed"
