"""Gives the usual generators a fixed start. A program that seeds them itself overrides this."""

from __future__ import annotations

import zlib
from collections import Counter
from typing import Any, Callable

from pinproof_cell._on_import import when_imported


def fix(where: Callable[[], object]) -> None:
    """`where` returns the check and the line of the user's that are running."""
    when_imported("random", lambda random: random.seed(0))
    when_imported("numpy.random", lambda random: _seed_numpy(random, where))
    when_imported("torch", lambda torch: torch.manual_seed(0))


def _seed_numpy(random: Any, where: Callable[[], object]) -> None:
    made: Counter[int] = Counter()

    def entropy(_: int) -> int:
        # Each line has its own count, so a library that makes one more generator does not shift those of the user.
        place = zlib.crc32(ascii(where()).encode())
        made[place] += 1
        return place << 64 | made[place]

    random.seed(0)
    # `default_rng()` and Gymnasium's environments take their entropy from here. Each still gets a stream of its own.
    if hasattr(random, "bit_generator"):
        random.bit_generator.randbits = entropy
