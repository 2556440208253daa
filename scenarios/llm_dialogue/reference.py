"""What an environment fed from a data loader should hand out, in plain Python."""

from __future__ import annotations

from itertools import cycle, islice
from typing import Any

Dialogue = list[dict[str, str]]


def resets(rows: list[Any], order: list[int], env_batch: int, count: int) -> list[list[Any]]:
    """List the rows of the first `count` resets: in the loader's order, epoch after epoch, `env_batch` at a time."""
    stream = cycle(rows[index] for index in order)
    return [list(islice(stream, env_batch)) for _ in range(count)]


def message(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}


def prompt(dialogue: Dialogue) -> str:
    """Write the dialogue in the tiny tokenizer's chat format, ending where the assistant is to speak."""
    return "".join(f"[{turn['role']}]{turn['content']}[end]" for turn in dialogue) + "[assistant]"


def token_ids(text: str) -> list[int]:
    """The tiny tokenizer makes one token of each byte."""
    return list(text.encode())
