"""Reset `LLMEnv` on the rows of a `datasets.Dataset`. Rows of plain strings serve as a control for dialogues."""

import random

from pinproof_cell import assert_equal, require, seed

require("torchrl>=0.9", "LLMEnv first shipped in that release")

import adapter
import reference
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from reference import message
from strategies import dialogues, texts
from torch.utils.data import DataLoader
from torchrl.envs.llm import LLMEnv


def columns(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


def check_resets(rows, order, loader_batch, env_batch, count):
    dataset = Dataset.from_dict({"messages": rows})
    loader = DataLoader(dataset, batch_size=loader_batch, sampler=order, collate_fn=columns)
    env = LLMEnv.from_dataloader(loader, batch_size=env_batch, str_key="messages", from_text=True)

    seen = [adapter.reset(env, "messages") for _ in range(count)]

    assert_equal(seen, reference.resets(rows, order, env_batch, count), "rows after reset")


def check_a_thousand_shuffled(rows):
    order = random.Random(seed()).sample(range(len(rows)), len(rows))
    # The fifth reset is the first that needs the loader's second batch.
    check_resets(rows, order, loader_batch=16, env_batch=4, count=5)


def check_two_epochs(rows, data):
    order = data.draw(st.permutations(range(len(rows))), label="order")
    loader_batch = data.draw(st.integers(1, 5), label="loader batch")
    env_batch = data.draw(st.integers(1, 4), label="environment batch")
    check_resets(rows, order, loader_batch, env_batch, count=2 * len(rows) // env_batch + 1)


def test_reset_returns_strings():
    check_a_thousand_shuffled([f"What follows {n}?" for n in range(1000)])


def test_reset_returns_dialogues():
    check_a_thousand_shuffled(
        [[message("system", "Count on."), message("user", f"What follows {n}?")] for n in range(1000)]
    )


@given(rows=st.lists(texts, min_size=1, max_size=6), data=st.data())
def test_resets_lose_and_repeat_no_string(rows, data):
    check_two_epochs(rows, data)


@given(rows=st.lists(dialogues, min_size=1, max_size=6), data=st.data())
def test_resets_lose_and_repeat_no_dialogue(rows, data):
    check_two_epochs(rows, data)
