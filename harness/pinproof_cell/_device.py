"""Sets up the cell's device before the target runs."""

from __future__ import annotations

import importlib
import importlib.util
import sys

from pinproof_cell import _job
from pinproof_cell._context import Unsupported


def prepare() -> None:
    device = _job.current()["device"]
    if device == "cpu":
        return
    if device == "simulated" and sys.version_info < (3, 9):
        raise Unsupported("simulated CUDA needs Python 3.9 or newer")
    if importlib.util.find_spec("torch") is None:
        raise Unsupported("a CUDA cell needs torch, and this cell has none")
    if device == "simulated":
        importlib.import_module("pinproof_cell._simulated_cuda").install()
    elif not importlib.import_module("torch").cuda.is_available():
        raise Unsupported("this torch build cannot use the machine's GPU; --device simulated needs none")
