"""The update that broke the Mario tutorial, as a bot would have proposed it."""

import pytest

pytestmark = pytest.mark.releases

PINS = "torch==2.1.0\ntorchrl=={torchrl}\ntensordict=={tensordict}\n"
ON = ("mario_memmap", "--jobs", "1", "--json")


@pytest.fixture
def check(user):
    def check(**head):
        user.write("base.txt", PINS.format(torchrl="0.2.0", tensordict="0.2.0"))
        user.write("head.txt", PINS.format(**head))
        return user("check", *ON, "--base", "base.txt", "--head", "head.txt")

    return check


def test_tensordict_alone_regresses_although_the_issue_is_known(check):
    ran = check(torchrl="0.2.0", tensordict="0.2.1")
    assert (ran.code, ran.json["verdict"]) == (1, "regressed"), ran.stderr
    assert ran.json["culprits"] == [{"package": "tensordict", "good": "0.2.0", "bad": "0.2.1"}]
    assert {each["url"] for each in ran.json["regressions"]} == {"https://github.com/pytorch/tensordict/issues/547"}
    assert ran.json["cure"] == {"package": "torchrl", "from": "0.2.0", "to": "0.2.1"}


def test_the_pair_is_safe(check):
    ran = check(torchrl="0.2.1", tensordict="0.2.1")
    assert (ran.code, ran.json["verdict"]) == (0, "safe"), ran.stderr
    assert [each["package"] for each in ran.json["changes"]] == ["tensordict", "torchrl"]


def test_bump_moves_the_pair_together(user):
    pins = user.write("pins.txt", PINS.format(torchrl="0.2.0", tensordict="0.2.0"))
    ran = user("bump", "pins.txt", *ON, "--as-of", "2023-11-01", "--write")
    assert (ran.code, ran.json["held"]) == (0, []), ran.stderr
    assert pins.read_text() == PINS.format(torchrl="0.2.1", tensordict="0.2.1")
