"""Labelled builds and nightly builds, from an index like PyTorch's."""

import pytest

from support.sources import passed

PINS = "torch==1.0+cpu\nnvidia-cublas-cu12==1.0\nnvidia-ml-py==1.0\n"


@pytest.fixture
def builds(index, new_index):
    builds = new_index(html=True)
    for name in ("nvidia-cublas-cu12", "nvidia-ml-py"):
        index.publish(name, "1.0")
    for number in (1, 2, 3):
        date = f"2024-0{number}-01"
        index.publish("torch", f"{number}.0", requires=["nvidia-cublas-cu12"], date=date)
        for label in ("cpu", "cu121"):
            builds.publish("torch", f"{number}.0+{label}", "assert VERSION < '3'", date=date)
    return builds


def test_a_labelled_pin_runs_that_build(user, builds):
    user.write("job.py", "import torch\nassert torch.VERSION == '1.0+cu121'")
    pins = user.write("pins.txt", f"--extra-index-url {builds.url}\ntorch==1.0+cu121")
    assert passed(user.run("job.py", "--with", pins))["sources"] == {"torch": builds.url}


def test_a_cpu_build_does_without_the_pins_that_only_the_gpu_build_needs(user, builds):
    user.write("job.py", "import torch")
    result = passed(user.run("job.py", "--with", user.write("pins.txt", f"--extra-index-url {builds.url}\n{PINS}")))
    assert result["packages"] == {"torch": "1.0+cpu", "nvidia-ml-py": "1.0"}
    assert "The CPU build of torch does without these pins: nvidia-cublas-cu12." in result["notes"]


def test_a_label_that_no_index_is_named_for_is_dropped_with_a_note(user, builds):
    user.write("job.py", "import torch")
    result = passed(user.run("job.py", "--with", user.write("freeze.txt", "torch==1.0+cu121")))
    assert result["packages"]["torch"] == "1.0"
    assert "torch 1.0+cu121 is read as 1.0, since no index is named for it." in result["notes"]


@pytest.mark.slow
def test_check_searches_the_builds_of_one_kind(user, builds):
    user.write("job.py", "import torch")
    base, head = (user.write(f"{n}.txt", f"--extra-index-url {builds.url}\ntorch=={n}.0+cu121") for n in (1, 3))
    answer = user("check", "job.py", "--json", "--base", base, "--head", head).json
    assert [(each["good"], each["bad"]) for each in answer["culprits"]] == [("2.0+cu121", "3.0+cu121")]


@pytest.mark.slow
@pytest.mark.parametrize("label", ["cpu", "cu121"])
def test_bump_keeps_the_label(user, builds, label):
    user.write("job.py", "import torch")
    pins = user.write("pins.txt", f"--extra-index-url {builds.url}\ntorch==1.0+{label}\n")
    ran = user("bump", pins, "job.py", "--write")
    assert (ran.code, pins.read_text().split()[-1]) == (0, f"torch==2.0+{label}"), ran.stdout + ran.stderr


def test_a_nightly_build_gets_its_dependencies_from_the_default_index_as_of_its_era(user, index, new_index):
    nightly = new_index(html=True)
    nightly.publish("torch", "4.0.dev20240501+cpu", requires=["lib"], date="2024-05-01")
    index.publish("lib", "1.0", date="2024-04-01")
    index.publish("lib", "2.0", date="2024-06-01")
    user.script("job.py", "import torch")
    result = passed(user.run("job.py", "--index", f"nightly={nightly.url}", "--pin", "torch==4.0.dev20240501"))
    assert (result["packages"], result["cutoff"][:10]) == ({"torch": "4.0.dev20240501+cpu", "lib": "1.0"}, "2024-05-08")
