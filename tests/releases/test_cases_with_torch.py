"""Public bug reports that need torch, searched for from wider ranges. One of them fetches torch 2.5.1."""

import platform
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.releases,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the old torchrl releases have no Arm wheels for Linux"),
]
CASES = Path(__file__).with_name("cases")


@pytest.fixture
def answer(user):
    def answer(command, target, *words):
        target = CASES / target if target.endswith(".py") else target
        ran = user(command, target, "--python", "3.11", "--json", *words)
        assert ran.code == 0, ran.stdout + ran.stderr
        return ran

    return answer


def culprits(ran):
    return {each["package"]: (each["good"], each["bad"]) for each in ran.json["culprits"]}


def test_a_yanked_release_broke_reloading_and_its_yanked_fix_is_not_recommended(answer):
    ran = answer(
        "bisect", "schedule_reload.py", "--good", "stable-baselines3==2.0.0", "--bad", "stable-baselines3==2.3.0"
    )
    assert culprits(ran) == {"stable-baselines3": ("2.2.1", "2.3.0")}
    assert "stable-baselines3 2.3.0" in ran.json["yanked"]
    assert [way["pins"]["stable-baselines3"] for way in ran.json["ways_out"]] == ["2.2.1", "2.4.1"]


def test_videos_are_overwritten_in_one_release_alone(answer):
    ran = answer("bounds", "video_per_trigger.py", "--vary", "stable-baselines3>=2.1")
    results = ran.by("stable-baselines3")
    assert [version for version, result in results.items() if result["outcome"] == "fail"] == ["2.4.0"]
    assert "no file of its own" in results["2.4.0"]["signature"]
    assert {results[version]["outcome"] for version in ("2.3.2", "2.4.1")} == {"pass"}


def test_the_extension_fails_then_works_then_fails_in_another_way(answer):
    results = answer("bounds", "priority_sampling.py", "--vary", "torchrl>=0.7").by("torchrl")
    assert [results[version]["outcome"] for version in ("0.7.2", "0.10.1", "0.11.0")] == ["fail", "pass", "fail"]
    assert results["0.7.2"]["signature"] != results["0.11.0"]["signature"]


def test_torchrl_and_tensordict_fixed_the_returns_together(answer):
    ran = answer("bisect", "returns_by_column.py", "--good", "torchrl==0.6.0", "--bad", "torchrl==0.3.0")
    assert ran.json["direction"] == "fixed"
    assert culprits(ran) == {"tensordict": ("0.4.0", "0.3.1"), "torchrl": ("0.4.0", "0.3.1")}


def test_tensordict_broke_mario(answer):
    pins = ("--pin", "torch==2.1.0", "--pin", "torchrl==0.2.0")
    dates = ("--good", "2023-10-15", "--bad", "2023-12-31")
    ran = answer("bisect", "mario_memmap", *pins, *dates, "--", "-k", "test_cache_and_recall")
    assert culprits(ran) == {"tensordict": ("0.2.0", "0.2.1")}
    assert ran.json["issue"]["url"].endswith("tensordict/issues/547")
    assert [way["pins"] for way in ran.json["ways_out"]] == [{"tensordict": "0.2.0"}, {"tensordict": "0.3.0"}]


def test_tensordict_fixed_the_dialogue_bug_though_metadata_ties_it_to_torchrl(answer):
    ends = ("--good", "torchrl==0.15.0", "--bad", "torchrl==0.12.0")
    ran = answer("bisect", "llm_dialogue", "--pin", "torch==2.16.0", *ends, "--", "-k", "test_reset_returns_dialogues")
    assert culprits(ran) == {"tensordict": ("0.15.2", "0.14.3"), "torchrl": ("0.15.0", "0.14.1")}
    assert ran.json["cause"] == {"package": "tensordict", "good": "0.15.0", "bad": "0.14.3"}
