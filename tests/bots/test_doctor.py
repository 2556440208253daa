"""`pinproof doctor`, on a project whose baseline comes from a real run."""

import subprocess
import sys
import zipfile
from io import BytesIO

import pytest

from support.in_process import InProcessUser
from support.index import build_wheel

SETTINGS = """
matrix = [{ pins = { lib = ["1.0", "2.0", "3.0", "4.0"] } }]
known_issues = [{ when = { lib = ">=2,<4" }, check = "script", signature = "the bug", url = "https://example.org/1" }]
"""


@pytest.fixture(scope="module")
def patient(new_user):
    user, index = new_user()
    for number in range(1, 5):
        index.publish("lib", f"{number}.0", "raise ValueError('the bug')" * (number in (2, 3)))
    user.write("pyproject.toml", '[tool.pinproof]\ntargets = ["job.py"]')
    user.script("job.py", "import lib", settings=SETTINGS)
    assert user.run("--out", "reports/baseline").code == 0
    return InProcessUser(user)


@pytest.mark.parametrize(("version", "nearest"), [("2.0", "1.0"), ("3.0+cpu", "4.0")])
def test_a_known_issue_comes_with_its_error_its_link_and_the_nearest_pass(patient, index, version, nearest):
    ran = patient("doctor", "--json", "--lock", patient.write("pins.txt", f"Lib=={version}"))
    (issue,) = ran.json["issues"]
    assert (ran.code, issue["url"], issue["nearest"]) == (1, "https://example.org/1", {"lib": nearest})
    assert issue["signature"] == "ValueError: the bug (in lib.<module>)"
    assert index.requests == []


@pytest.mark.parametrize(
    ("pin", "words"), [("lib==1.0", "job: passed"), ("lib==5.0", "job: untested"), ("x==1", "untested")]
)
def test_only_what_was_seen_to_pass_is_said_to(patient, pin, words):
    ran = patient("doctor", "--lock", patient.write("pins.txt", pin))
    assert (ran.code, words in ran.stdout, "passed" in ran.stdout) == (0, True, "passed" in words)


def test_an_empty_lock_is_no_clean_bill_of_health(patient):
    assert patient("doctor", "--lock", patient.write("pins.txt")).code == 2


def test_an_issue_about_saved_files_is_only_for_those_who_have_the_library(patient):
    def issues(pins):
        found = patient("doctor", "--json", "--lock", patient.write("pins.txt", pins)).json["issues"]
        return [issue for issue in found if issue["target"] == "saved_agents"]

    assert issues("numpy==1.26.4") == []
    assert issues("numpy==1.26.4\ntorch==2.7.1\nstable-baselines3==2.6.0")[0]["writer"].keys() == {"numpy"}


def test_an_environment_is_read_and_none_of_it_imported(patient, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    for name, version in (("torch", "2.1.0"), ("torchrl", "0.2.0"), ("tensordict", "0.2.1"), ("lib", "2.0")):
        _, wheel = build_wheel(name, version, {f"{name}.py": f"open({str(tmp_path / 'imported')!r}, 'w')"})
        zipfile.ZipFile(BytesIO(wheel)).extractall(next(tmp_path.glob("env/lib/*/site-packages")))
    ran = patient("doctor", "--json", "--env", tmp_path / "env/bin/python")
    assert ran.code == 1
    assert {"job", "mario_memmap"} <= {issue["target"] for issue in ran.json["issues"]}
    assert not (tmp_path / "imported").exists()
    assert patient("doctor", "--json", env={"VIRTUAL_ENV": tmp_path / "env"}).json == ran.json
    assert patient("doctor", "--env", tmp_path / "absent").code == 2
