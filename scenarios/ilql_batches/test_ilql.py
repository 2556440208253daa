"""Build ILQL records from dialogues, batch them, replay them, and have torchtyping check their shapes."""

from dataclasses import replace

import pytest
import reference
import torch
import workflow
from hypothesis import given
from hypothesis import strategies as st
from torchtyping import patch_typeguard
from typeguard import typechecked

from pinproof_cell import Mismatch, assert_close, assert_equal, seed

pytestmark = pytest.mark.parametrize("kind", ["causal", "seq2seq"])

texts = st.text(min_size=1, max_size=4)
dialogues = st.lists(st.tuples(texts, texts), min_size=1, max_size=3)
# Each example is a pair of lists: the dialogues, and their scores.
scored_dialogues = st.lists(st.tuples(dialogues, st.integers(-5, 5)), min_size=1, max_size=5).map(
    lambda pairs: [list(column) for column in zip(*pairs)]
)


@pytest.fixture(scope="module")
def patched_typeguard():
    # Only the first call can fail. After it, torchtyping assumes that the patch worked, and checks nothing.
    patch_typeguard()


def accepted(record):
    """Say whether torchtyping, at run time, finds the record's fields to be as declared."""
    try:
        typechecked(type(record).__init__)(record, **vars(record))
    except TypeError:
        return False
    return True


@given(scored_dialogues)
def test_elements_follow_their_dialogues(kind, data):
    elements = workflow.elements(kind, *data)

    assert_close([vars(element) for element in elements], reference.elements(kind, *data), "elements")


@given(scored_dialogues, st.integers(1, 4))
def test_loader_pads_batches(kind, data, size):
    batches = workflow.batches(workflow.elements(kind, *data), size)

    expected = reference.batches(reference.elements(kind, *data), size)
    assert_close([vars(batch) for batch in batches], expected, "batches")


@given(scored_dialogues)
def test_indices_point_at_the_replies(kind, data):
    dialogues, _ = data
    (batch,) = workflow.batches(workflow.elements(kind, *data), len(dialogues))

    # This is how the ILQL loss reads a batch: the token after each action, where the state is not final.
    tokens = batch.input_ids if kind == "causal" else batch.decoder_input_ids
    chosen = tokens[:, 1:].gather(1, batch.actions_ixs)
    live = batch.dones[:, :-1].bool()

    learned = dialogues if kind == "causal" else [dialogue[-1:] for dialogue in dialogues]
    replies = [reference.tokenize("".join(reply for _, reply in dialogue)) for dialogue in learned]
    assert_equal([row[mask] for row, mask in zip(chosen, live)], replies, "tokens at the actions")


@given(scored_dialogues)
def test_replay_buffer_returns_whole_rows(kind, data):
    elements = workflow.elements(kind, *data)
    (batch,) = workflow.batches(elements, len(elements))
    stored = {name: field.clone() for name, field in vars(batch).items()}
    torch.manual_seed(seed())

    rows, sample = workflow.through_replay_buffer(batch, draws=16)

    assert_equal(vars(sample), {name: field[rows] for name, field in stored.items()}, "replayed batch")


@pytest.mark.usefixtures("patched_typeguard")
@given(scored_dialogues)
def test_run_time_check_accepts_right_shapes(kind, data):
    elements = workflow.elements(kind, *data)

    for record in [*elements, *workflow.batches(elements, 2)]:
        if not accepted(record):
            raise Mismatch(f"torchtyping refused a right record\n{record}")


@pytest.mark.usefixtures("patched_typeguard")
def test_run_time_check_refuses_wrong_shapes(kind):
    elements = workflow.elements(kind, [[("Ready?", "Yes")], [("Set?", "No")]], [1, 0])

    for record in [elements[0], *workflow.batches(elements, 2)]:
        for name, field in vars(record).items():
            spoiled = {"size": field[..., 1:], "rank": field[None], "dtype": field.double()}
            for aspect, value in spoiled.items():
                if accepted(replace(record, **{name: value})):
                    raise Mismatch(f"torchtyping accepted a wrong {aspect}\n{type(record).__name__}.{name}")
