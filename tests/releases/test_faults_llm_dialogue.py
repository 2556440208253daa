"""Silent faults planted in llm_dialogue must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "llm_dialogue-py3.11-torch_2.16.0-torchrl_0.15.0-transformers_5.27.1"

A_RESET_IS_LOST = """
import adapter

def reset_twice(env, key, reset=adapter.reset):
    reset(env, key)
    return reset(env, key)

adapter.reset = reset_twice
"""

NON_LATIN_TEXT_IS_MANGLED = """
import adapter

def reset_in_latin(env, key, reset=adapter.reset):
    return [text.encode("latin-1", "replace").decode("latin-1") for text in reset(env, key)]

adapter.reset = reset_in_latin
"""

ROLES_ARE_SWAPPED = """
import adapter

def swapped(history, turns=adapter.turns):
    other = {"user": "assistant", "assistant": "user", "system": "system"}
    return [{**turn, "role": other[turn["role"]]} for turn in turns(history)]

adapter.turns = swapped
"""

FAULTS = {
    "a reset is lost": (A_RESET_IS_LOST, "test_reset_returns_strings"),
    "non-Latin text is mangled": (NON_LATIN_TEXT_IS_MANGLED, "test_resets_lose_and_repeat_no_string"),
    "roles are swapped": (ROLES_ARE_SWAPPED, "test_chat_env_stacks_replies"),
}


@pytest.mark.parametrize(("fault", "check"), FAULTS.values(), ids=FAULTS)
def test_fault_is_wrong(planted, fault, check):
    result = planted("llm_dialogue", fault, cell=CELL, select=check)

    assert {ran["outcome"] for ran in result["checks"]} == {"wrong"}
    assert result["outcome"] == "wrong"
    assert not result["expected"]
