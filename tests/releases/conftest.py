"""These tests install real releases, from the real index into the usual cache."""

import shutil
import textwrap

import pytest

from pinproof.plan import project
from support.user import User

# Shrinking would take most of the time of a test that asserts only the verdict.
NO_SHRINKING = """
from hypothesis import Phase, settings

settings.register_profile("planted", settings(), phases=[Phase.generate])
settings.load_profile("planted")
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
