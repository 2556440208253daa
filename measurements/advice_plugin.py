"""The little that a scenario needs in order to run under plain pytest. advice.py loads it there."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import pinproof_cell
from pinproof_cell import _device

# These are a scenario's sizes in a cell. A busy machine must not fail a property.
settings.register_profile(
    "advice",
    max_examples=20,
    stateful_step_count=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("advice")

if pinproof_cell.device() != "cpu":
    _device.prepare()


@pytest.fixture
def files(tmp_path: Path) -> Path:
    """The folder of a check that is marked `writes`."""
    return tmp_path


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """pytest also exits 0 for a check that it skipped, so the passes are written down."""
    if report.when == "call" and report.passed:
        with open(os.environ["PASSED_CHECKS"], "a") as file:
            print(report.nodeid, file=file)
