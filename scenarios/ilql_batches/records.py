"""The four records of ILQL training. Fields that share a dimension's name must agree in its size."""

# torchtyping names dimensions with strings, which a linter takes for undefined types.
# ruff: noqa: F821

from dataclasses import dataclass

import torch
from torchtyping import TensorType


@dataclass
class CausalElement:
    input_ids: TensorType["query", torch.int64]
    attention_mask: TensorType["query", torch.int64]
    rewards: TensorType["actions", torch.float32]
    actions_ixs: TensorType["actions", torch.int64]
    states_ixs: TensorType["states", torch.int64]
    dones: TensorType["states", torch.int64]


@dataclass
class CausalBatch:
    input_ids: TensorType["batch", "query", torch.int64]
    attention_mask: TensorType["batch", "query", torch.int64]
    rewards: TensorType["batch", "actions", torch.float32]
    actions_ixs: TensorType["batch", "actions", torch.int64]
    states_ixs: TensorType["batch", "states", torch.int64]
    dones: TensorType["batch", "states", torch.int64]


@dataclass
class Seq2SeqElement(CausalElement):
    # The start token is no action, so the decoder has as many tokens as there are states.
    decoder_input_ids: TensorType["states", torch.int64]


@dataclass
class Seq2SeqBatch(CausalBatch):
    decoder_input_ids: TensorType["batch", "states", torch.int64]
