"""These tests install real releases, from the real index into the usual cache."""

import shutil
import textwrap

import pytest

from pinproof.plan import project
from support.user import User


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "work")


@pytest.fixture
def planted(user):
    """Runs one committed cell of a built-in scenario, with a fault added to its conftest.py."""

    def run(scenario, fault, *, cell, select):
        built_in = project.built_in()
        shutil.copytree(built_in.scenarios / scenario, user.folder / "scenarios" / scenario)
        shutil.copytree(built_in.constraints / scenario, user.folder / "constraints" / scenario)
        with (user.folder / "scenarios" / scenario / "conftest.py").open("a") as conftest:
            conftest.write("\n" + textwrap.dedent(fault))
        result = user.run(scenario, "--cell", cell, "--", "-k", select).only
        if not result["checks"] and result["outcome"] == "unsupported":
            pytest.skip(result["reason"])  # No wheels for this platform.
        return result

    return run
