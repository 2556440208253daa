"""Public bug reports whose failure is a measured time, a hang or a new Python. Each is searched for with no --match."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.releases
CASES = Path(__file__).with_name("cases")


def bisect(user, script, good, bad, *words):
    ran = user("bisect", CASES / script, "--good", good, "--bad", bad, "--json", *words)
    assert ran.code == 0, ran.stdout + ran.stderr
    return ran.json


def test_a_message_that_holds_a_measured_time(user):
    """pandas pull request 55008."""
    answer = bisect(user, "columns_in_time.py", "pandas==2.1.0", "pandas==2.1.1", "--python", "3.11")
    assert answer["culprits"] == [{"package": "pandas", "good": "2.1.0", "bad": "2.1.1"}]
    assert answer["ways_out"][-1]["pins"] == {"pandas": "2.1.2"}


def test_a_hang(user):
    """pandas issue 64023."""
    ends = "pandas==2.3.1", "pandas==2.3.3"
    answer = bisect(user, "import_in_frozen_time.py", *ends, "--python", "3.11", "--timeout", "30")
    assert answer["culprits"] == [{"package": "pandas", "good": "2.3.2", "bad": "2.3.3"}]
    assert answer["signature"] == "timed out"


def test_python_itself(user):
    """tensorboard issue 6964. It needs Python 3.12 and 3.13."""
    held = "--pin", "tensorboard==2.18.0", "--with", "setuptools<81"
    answer = bisect(user, "tensorboard_plugins.py", "python==3.11", "python==3.13", *held)
    assert answer["culprits"] == [{"package": "python", "good": "3.12", "bad": "3.13"}]
    assert "imghdr" in answer["signature"]
