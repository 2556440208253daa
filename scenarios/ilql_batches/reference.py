"""ILQL records as plain lists, built one token at a time."""

from __future__ import annotations

from statistics import fmean, stdev

# A dialogue is a list of exchanges, and an exchange is a prompt and the model's reply to it.
Dialogue = list[tuple[str, str]]
Record = dict[str, list]

START = 257


def tokenize(text: str) -> list[int]:
    """Make one token of each byte. Token 0 is kept free for padding."""
    return [byte + 1 for byte in text.encode()]


def elements(kind: str, dialogues: list[Dialogue], scores: list[int]) -> list[Record]:
    build = {"causal": _causal, "seq2seq": _seq2seq}[kind]
    # trlx divides by the sample standard deviation. One score has none, and equal scores all become 0.
    mean, spread = fmean(scores), stdev(scores) if len(set(scores)) > 1 else 1
    return [build(dialogue, (score - mean) / spread) for dialogue, score in zip(dialogues, scores)]


def _causal(dialogue: Dialogue, reward: float) -> Record:
    tokens, actions = [], []
    for prompt, reply in dialogue:
        tokens += tokenize(prompt)
        for token in tokenize(reply):
            actions.append(len(tokens) - 1)
            tokens.append(token)
    return _record(tokens, actions, len(tokens) - 1, reward)


def _seq2seq(dialogue: Dialogue, reward: float) -> Record:
    *earlier, answer = [tokenize(text) for exchange in dialogue for text in exchange]
    context = [token for text in earlier for token in text]
    record = _record(context, list(range(len(answer))), len(answer), reward)
    return {**record, "decoder_input_ids": [START, *answer]}


def _record(tokens: list[int], actions: list[int], last_position: int, reward: float) -> Record:
    return {
        "input_ids": tokens,
        "attention_mask": [1] * len(tokens),
        "rewards": [0.0] * (len(actions) - 1) + [reward],
        "actions_ixs": actions,
        "states_ixs": [*actions, last_position],
        "dones": [1] * len(actions) + [0],
    }


def batches(records: list[Record], size: int) -> list[Record]:
    """Group the records by `size`, and pad each field with 0 on the right to the longest in its group."""
    groups = [records[start : start + size] for start in range(0, len(records), size)]
    return [{name: _padded([record[name] for record in group]) for name in group[0]} for group in groups]


def _padded(rows: list[list]) -> list[list]:
    width = max(map(len, rows))
    return [row + [0] * (width - len(row)) for row in rows]
