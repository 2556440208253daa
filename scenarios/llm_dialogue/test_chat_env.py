"""Checks `History` and `ChatEnv`, which torchrl recommends for dialogues, with a tokenizer's chat template."""

from pinproof_cell import assert_equal, require

require("torchrl>=0.9", "ChatEnv first shipped in that release")
require("transformers", "only a cell with a tokenizer renders chats")

import adapter
import pytest
import reference
import tiny_tokenizer
from hypothesis import example, given
from hypothesis import strategies as st
from reference import message
from strategies import dialogues, texts
from tensordict import TensorDict, lazy_stack, set_list_to_stack
from torchrl.data.llm import History
from torchrl.envs.llm import ChatEnv

TOKENIZER = tiny_tokenizer.build()
queries = st.lists(texts, min_size=1, max_size=3)
system_prompts = st.none() | texts


@pytest.fixture(autouse=True, scope="module")
def _lists_are_batches():
    # History needs this setting. It is global, so it is undone afterwards to keep it from the LLMEnv checks.
    with set_list_to_stack(True):
        yield


def start(input_mode, system_prompt, queries):
    """Return a reset `ChatEnv`, its observation, and the dialogues that it should hold."""
    size = [len(queries)]
    env = ChatEnv(input_mode=input_mode, batch_size=size, system_prompt=system_prompt, tokenizer=TOKENIZER)
    opening = [] if system_prompt is None else [message("system", system_prompt)]
    observation = env.reset(TensorDict(query=queries, batch_size=size))
    return env, observation, [[*opening, message("user", query)] for query in queries]


def check_tokens(system_prompt, queries):
    _, observation, expected = start("tokens", system_prompt, queries)

    tokens = [row["tokens"].prompt for row in observation.unbind(0)]

    assert_equal(tokens, [reference.token_ids(reference.prompt(d)) for d in expected], "prompt tokens")


@given(dialogues)
def test_history_holds_and_renders_a_dialogue(dialogue):
    history = History.from_chats([dialogue])[0]

    assert_equal(adapter.turns(history), dialogue, "messages in History")
    assert_equal(adapter.rendered(history, TOKENIZER), reference.prompt(dialogue), "rendered History")


@given(system_prompts, queries)
def test_chat_env_renders_prompts(system_prompt, queries):
    _, observation, expected = start("text", system_prompt, queries)

    prompts = [row["text"].prompt for row in observation.unbind(0)]

    assert_equal(prompts, [reference.prompt(dialogue) for dialogue in expected], "prompts")


@given(system_prompts, texts)
def test_chat_env_tokenizes_one_prompt(system_prompt, query):
    check_tokens(system_prompt, [query])


@given(system_prompts, queries)
@example(None, ["Hi", "Hello"])
def test_chat_env_tokenizes_uneven_prompts(system_prompt, queries):
    check_tokens(system_prompt, queries)


@given(system_prompts, queries, st.data())
def test_chat_env_stacks_replies(system_prompt, queries, data):
    env, observation, expected = start("history", system_prompt, queries)

    for _ in range(2):
        replies = [message("assistant", data.draw(texts, label="reply")) for _ in queries]
        said = lazy_stack([History(**reply) for reply in replies])
        observation["history", "full"] = observation["history"].prompt.append(said, inplace=False)
        observation = env.step_mdp(env.step(observation))

        expected = [[*dialogue, reply] for dialogue, reply in zip(expected, replies)]
        held = [adapter.turns(row["history"].prompt) for row in observation.unbind(0)]
        assert_equal(held, expected, "dialogues after a step")
