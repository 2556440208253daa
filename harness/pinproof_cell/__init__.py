"""Helpers that a check can use inside a cell. Only the names in `__all__` are public."""

from pinproof_cell._compare import Mismatch, assert_close, assert_equal
from pinproof_cell._context import device, installed, profile, require, require_cuda, seed, unsupported
from pinproof_cell._exchange import reads, writer_installed, writes
from pinproof_cell._record import record

__all__ = [
    "Mismatch",
    "assert_close",
    "assert_equal",
    "device",
    "installed",
    "profile",
    "reads",
    "record",
    "require",
    "require_cuda",
    "seed",
    "unsupported",
    "writer_installed",
    "writes",
]
