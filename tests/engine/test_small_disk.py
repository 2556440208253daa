"""Runs on a real file system of 20 MB, far below the budget. `torch` here is a stand-in of a few MB."""

import json
import os
import random
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

MEGABYTE = 10**6
# The real ones would fill most of the disk.
STAND_INS = ("pip==1", "setuptools==1")


@pytest.fixture
def on_small_disk(user, tmp_path):
    """Runs a shell script, in which `pinproof` keeps its cache on the small disk, and returns the last results."""
    disk = tmp_path / "disk"
    disk.mkdir()
    # The mount is private to these processes, and goes with them.
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=20m none "$0" && "$@"', disk]
    if sys.platform != "linux" or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("this machine does not allow a small tmpfs to be mounted")

    def run(script):
        words = [*mounted, "sh", "-c", f'pinproof() {{ "$0" -m pinproof "$@"; }}; {script}', sys.executable]
        env = os.environ | user.env | {"PINPROOF_CACHE_DIR": disk / "cache", "DISK": disk}
        subprocess.run(words, cwd=user.folder, env=env, timeout=300)
        return json.loads((user.folder / "reports/latest/results.json").read_text())["results"]

    return run


def publish_builds(user, index, megabytes, **claims):
    for version in "1234":
        files = {"torch/__init__.py": "", "torch/weights": random.Random(version).randbytes(megabytes * MEGABYTE)}
        vars(index.publish("torch", version, files=files)).update(claims)
        index.publish("small", version)
    for name in STAND_INS:
        index.publish(name.partition("=")[0], "1")
    user.script("job.py", "import torch, small, time\ntime.sleep(0.2)", *STAND_INS)


@pytest.mark.parametrize(
    ("megabytes", "claims"),
    [(4, {}), (11, {"claimed_size": 5 * MEGABYTE}), (11, {"claimed_size": 1})],
    ids=["several fit", "only one fits", "the index does not tell the size"],
)
def test_more_builds_than_the_disk_holds_all_run(user, index, on_small_disk, megabytes, claims):
    publish_builds(user, index, megabytes, **claims)
    results = on_small_disk("pinproof run job.py --pin 'torch>=1' --pin 'small<4' --jobs 2")
    assert [(result["outcome"], result["reason"]) for result in results] == [("pass", None)] * 12
    downloads = [path for path in index.requests if path.startswith("/files/torch") and path.endswith(".whl")]
    assert len(downloads) == 4 or claims.get("claimed_size") == 1


def test_a_build_larger_than_the_disk_is_an_error_that_stops_no_other(user, index, on_small_disk):
    publish_builds(user, index, 1)
    index.publish("torch", "0.1", files={"torch/weights": bytes(30 * MEGABYTE)}).claimed_size = 1
    first, second = on_small_disk("pinproof run job.py --pin 'torch<2' --pin small==1")
    assert (first["outcome"], second["outcome"]) == ("error", "pass")
    assert "the disk filled up while torch 0.1 was being installed" in first["reason"]


def test_cells_whose_files_do_not_fit_side_by_side_take_turns(user, index, on_small_disk):
    publish_builds(user, index, 0)
    holds_a_large_file = """
import tempfile, time
with tempfile.TemporaryFile() as file:
    file.write(bytes(11 * 10**6))
    time.sleep(2)
"""
    user.script("writes.py", holds_a_large_file, *STAND_INS)
    results = on_small_disk("pinproof run writes.py --pin 'small<3' --jobs 2")
    assert [result["outcome"] for result in results] == ["pass", "pass"]


def test_a_disk_that_something_else_has_filled_is_eased_without_any_download(user, index, on_small_disk):
    publish_builds(user, index, 4)
    user.script("writes.py", "open('big', 'wb').write(bytes(2 * 10**6))", "small==1", *STAND_INS)
    (result,) = on_small_disk(
        "pinproof run job.py --pin torch==1 --pin small==1; pinproof run writes.py; "
        'cat /dev/zero >"$DISK/other"; truncate --size=-1M "$DISK/other"; pinproof run writes.py --no-cache'
    )
    assert result["outcome"] == "pass"
