"""Tells the host how the device was used, from any process of the cell. The host turns that into the result's notes."""

from __future__ import annotations

import functools

from pinproof_cell import _artifacts


@functools.cache
def computed() -> None:
    _artifacts.mark("device-computed")


@functools.cache
def placeholder(subject: str) -> None:
    """Record that a question on this subject got an answer which no real GPU gave."""
    _artifacts.mark(f"placeholder-{subject}")
