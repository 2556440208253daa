"""What a check can use inside a cell. The names in `__all__` are public; the modules are not."""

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
