"""Three of the benchmark's real projects run with no flag, and agree with plain pytest."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.releases

BENCHMARK = Path(__file__).parents[2] / "benchmarks/projects.py"


@pytest.mark.parametrize("name", ["markupsafe", "python-frontmatter", "flask"])
def test_every_check_agrees(name):
    done = subprocess.run([sys.executable, BENCHMARK, name], capture_output=True, text=True)
    last_line = r"1 of 1 projects ran with no flag\. ([1-9][\d,]*) of \1 checks agree\.\n\Z"
    assert re.search(last_line, done.stdout), done.stdout + done.stderr


def test_a_suite_of_2021_gets_the_pytest_of_its_day(user):
    user.write(
        "test_it.py", "import pytest\ndef test_it(): assert pytest.__version__ == '6.2.5'\ndef test_not(): 1 / 0"
    )
    ran = user.run("test_it.py", "--python", "3.11", "--as-of", "2021-01-01")
    assert ran.checks == {"test_it": "pass", "test_not": "fail"}
