"""What a check can use inside a cell. The names in `__all__` are public; the modules are not."""

from pinproof_cell._compare import Mismatch, assert_close, assert_equal
from pinproof_cell._context import device, installed, profile, require, require_cuda, seed, unsupported

__all__ = [
    "Mismatch",
    "assert_close",
    "assert_equal",
    "device",
    "installed",
    "profile",
    "require",
    "require_cuda",
    "seed",
    "unsupported",
]
