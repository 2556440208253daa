"""Turns dialogues into ILQL batches and passes them through a replay buffer, as a trainer would with torch."""

from __future__ import annotations

from typing import Any

import torch
from records import CausalBatch, CausalElement, Seq2SeqBatch, Seq2SeqElement
from reference import START, Dialogue, tokenize
from tensordict import TensorDict
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from torchrl.data import LazyTensorStorage, TensorDictReplayBuffer


def elements(kind: str, dialogues: list[Dialogue], scores: list[int]) -> list[CausalElement]:
    build = {"causal": _causal, "seq2seq": _seq2seq}[kind]
    returns = torch.tensor(scores, dtype=torch.float64)
    returns = returns - returns.mean()
    if len(returns) > 1:
        returns = returns / (returns.std() + torch.finfo(returns.dtype).eps)
    return [
        build([torch.tensor(tokenize(text)) for exchange in dialogue for text in exchange], reward)
        for dialogue, reward in zip(dialogues, returns)
    ]


def _causal(texts: list[torch.Tensor], reward: torch.Tensor) -> CausalElement:
    tokens = torch.cat(texts)
    is_reply = torch.cat([torch.full_like(text, turn % 2) for turn, text in enumerate(texts)])
    return CausalElement(tokens, torch.ones_like(tokens), **_decisions(is_reply, reward))


def _seq2seq(texts: list[torch.Tensor], reward: torch.Tensor) -> Seq2SeqElement:
    context = torch.cat(texts[:-1])
    decoder = torch.cat([torch.tensor([START]), texts[-1]])
    decisions = _decisions(decoder != START, reward)
    return Seq2SeqElement(context, torch.ones_like(context), decoder_input_ids=decoder, **decisions)


def _decisions(is_reply: torch.Tensor, reward: torch.Tensor) -> dict[str, torch.Tensor]:
    # The action that chooses a token is taken at the position just before that token.
    actions = is_reply.nonzero().flatten() - 1
    states = torch.cat([actions, torch.tensor([len(is_reply) - 1])])
    rewards, dones = torch.zeros(len(actions)), torch.ones_like(states)
    rewards[-1], dones[-1] = reward, 0
    return {"rewards": rewards, "actions_ixs": actions, "states_ixs": states, "dones": dones}


def batches(elements: list[CausalElement], size: int) -> list[CausalBatch]:
    return list(DataLoader(elements, batch_size=size, collate_fn=_collate))


def _collate(elements: list[CausalElement]) -> CausalBatch:
    batch = Seq2SeqBatch if isinstance(elements[0], Seq2SeqElement) else CausalBatch
    columns = {name: [getattr(element, name) for element in elements] for name in vars(elements[0])}
    return batch(**{name: pad_sequence(column, batch_first=True) for name, column in columns.items()})


def through_replay_buffer(batch: CausalBatch, draws: int) -> tuple[list[int], Any]:
    """Store a batch as a TensorDict and sample it. Return the rows that were drawn, and the batch they make."""
    size = len(batch.input_ids)
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(size), batch_size=draws)
    buffer.extend(TensorDict(dict(vars(batch)), batch_size=[size]))
    sample = buffer.sample()
    return sample["index"].tolist(), type(batch)(**{name: sample[name] for name in vars(batch)})
