"""Public bug reports whose answers are known, searched for from far wider ranges. CI runs these."""

from pathlib import Path

import pytest
from packaging.version import Version

pytestmark = pytest.mark.releases
CASES = Path(__file__).with_name("cases")


def bisect(user, script, *words):
    ran = user("bisect", CASES / script, "--python", "3.11", "--json", *words)
    assert ran.code == 0, ran.stdout + ran.stderr
    return ran.json


def test_numpy_2_broke_gym(user):
    answer = bisect(user, "gym_step.py", "--good", "numpy==1.23.2", "--bad", "numpy==2.3.0")
    assert answer["culprits"] == [{"package": "numpy", "good": "1.26.4", "bad": "2.0.0"}]
    assert "bool8" in answer["signature"]


def test_setuptools_broke_tensorboard_though_nobody_named_it_and_an_upgrade_cures_it(user):
    dates = ("--good", "2025-08-01", "--bad", "2026-03-01")
    answer = bisect(user, "tensorboard_plugins.py", "--pin", "tensorboard==2.20.0", *dates)
    assert answer["culprits"] == [{"package": "setuptools", "good": "81.0.0", "bad": "82.0.0"}]
    rollback, upgrade = (way["pins"] for way in answer["ways_out"])
    assert rollback == {"setuptools": "81.0.0"}
    assert Version(upgrade["tensorboard"]) >= Version("2.21.0")
