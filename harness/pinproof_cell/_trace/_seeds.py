"""Gives the usual generators a fixed start. A program that seeds them itself overrides this."""

from __future__ import annotations

import itertools
from typing import Any

from pinproof_cell._on_import import when_imported


def fix() -> None:
    when_imported("random", lambda random: random.seed(0))
    when_imported("numpy.random", _seed_numpy)
    when_imported("torch", lambda torch: torch.manual_seed(0))


def _seed_numpy(random: Any) -> None:
    random.seed(0)
    # `default_rng()` and Gymnasium's environments take their entropy from here. Each still gets a stream of its own.
    if hasattr(random, "bit_generator"):
        seeds = itertools.count(2**64)
        random.bit_generator.randbits = lambda bits: next(seeds)
