"""Converts between torchrl's objects and the plain Python values that the checks compare."""

from __future__ import annotations

from typing import Any

from reference import Dialogue, message


def reset(env: Any, key: str) -> Any:
    """Reset an `LLMEnv`, and give the entry `key` as plain Python, one item for each environment."""
    return env.reset()[key]


def turns(history: Any) -> Dialogue:
    """Convert one dialogue's `History` to plain messages."""
    return [message(turn.role, turn.content) for turn in history.unbind(0)]


def rendered(history: Any, tokenizer: Any) -> Any:
    """Return the text that a `History` gives to a model."""
    return history.apply_chat_template(tokenizer=tokenizer, add_generation_prompt=True)
