"""These tests install real releases, from the real index into the usual cache."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from uv import find_uv_bin

from pinproof.plan import project
from support.locking import with_own_uv
from support.user import User

# Shrinking would take most of the time of a test that asserts only the verdict.
NO_SHRINKING = """
from hypothesis import Phase, settings

settings.register_profile("planted", settings(), phases=[Phase.generate])
settings.load_profile("planted")
"""


# FAULTS holds the code that plants a fault, under the name of the check that should catch it.
PLANT_FOR_ONE_CHECK = """
import pytest

@pytest.fixture(autouse=True)
def plant(request, monkeypatch):
    exec(FAULTS[request.node.name], {"patch": monkeypatch.setattr})
"""


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "work")


@pytest.fixture
def copy_scenario(user):
    """Copies a built-in scenario and its locks to the user's folder, and adds code to its conftest.py."""

    def copy(scenario, code):
        built_in = project.built_in()
        shutil.copytree(built_in.scenarios / scenario, user.folder / "scenarios" / scenario)
        shutil.copytree(built_in.constraints / scenario, user.folder / "constraints" / scenario)
        with (user.folder / "scenarios" / scenario / "conftest.py").open("a") as conftest:
            conftest.write("\n" + code)

    return copy


@pytest.fixture
def planted(user, copy_scenario):
    """Runs one committed cell of a built-in scenario, with a fault added to its conftest.py."""

    def run(scenario, fault, *, cell, select, shrink=True):
        copy_scenario(scenario, ("" if shrink else NO_SHRINKING) + textwrap.dedent(fault))
        result = user.run(scenario, "--cell", cell, "--", "-k", select).only
        if not result["checks"] and result["outcome"] == "unsupported":
            pytest.skip(result["reason"])  # No wheels for this platform.
        return result

    return run


@pytest.fixture
def caught(planted):
    """Runs a cell once, and plants each fault only while its own check runs. Returns the checks that came out wrong.

    A fault's code replaces things by calling `patch(owner, name, value)`. A known issue does not count as a catch.
    """

    def run(cell, faults):
        code = f"FAULTS = {faults!r}\n{PLANT_FOR_ONE_CHECK}"
        result = planted(cell.partition("-")[0], code, cell=cell, select=" or ".join(faults), shrink=False)
        wrong = [check for check in result["checks"] if check["outcome"] == "wrong" and not check["expected"]]
        return {check["name"].partition("::")[2] for check in wrong}

    return run


@pytest.fixture
def user_with(tmp_path_factory, tmp_path, index, cache):
    """A user who has a locking tool such as Poetry. Only the tool comes from the real index."""

    def user_with(*packages, **env):
        tool = tmp_path_factory.getbasetemp() / re.sub(r"\W", "-", packages[0])
        if not tool.exists():
            subprocess.run([find_uv_bin(), "venv", "-q", f"--python={sys.executable}", tool], check=True)
            subprocess.run([find_uv_bin(), "pip", "install", "-q", f"--python={tool}", *packages], check=True)
        user = with_own_uv(User(tmp_path / "work", PINPROOF_CACHE_DIR=cache, UV_DEFAULT_INDEX=index.url), tmp_path)
        user.env |= {name: tmp_path / name for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")}
        user.env |= {"POETRY_KEYRING_ENABLED": "false", "PDM_CHECK_UPDATE": "false", "PIP_CONFIG_FILE": "/dev/null"}
        user.env |= {"PATH": f"{tool / 'bin'}:{user.env['PATH']}", **env}
        return user

    return user_with
