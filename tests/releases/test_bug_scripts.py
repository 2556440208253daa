"""The script beside each unreported bug fails on the releases that its header pins."""

import re

import pytest

from pinproof.plan import project
from pinproof.plan.loading import load_targets

pytestmark = pytest.mark.releases

SCRIPTS = sorted(project.built_in().scenarios.glob("*/bugs/*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parents[1].name}/{path.stem}")
def test_the_script_shows_its_bug(user, script):
    result = user.run(user.write(script.name, script.read_text()), "--python", "3.11").only

    assert result["outcome"] == "fail", result["reason"]
    (scenario,) = load_targets([script.parents[1].name])
    # A script shows a wrong value by a plain assertion, and an error as the scenario's known issue describes it.
    patterns = ["^AssertionError", *(issue.signature for issue in scenario.manifest.known_issues)]
    assert any(re.search(pattern, result["signature"]) for pattern in patterns), result["signature"]
