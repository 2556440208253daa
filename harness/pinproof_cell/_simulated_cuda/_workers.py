"""Carries the simulation into threads and `multiprocessing` children, which would otherwise see no GPU."""

from __future__ import annotations

import threading
from multiprocessing import reduction, spawn
from pathlib import Path
from typing import Any

import torch
from torch.multiprocessing import reductions

from pinproof_cell._simulated_cuda import _calls, _driver
from pinproof_cell._simulated_cuda._tags import device_storages


class _InstallWhenUnpickled:
    """Installs the simulation in a spawned child. It adds our folder to `sys.path`, which is not yet set up then."""

    def __reduce__(self) -> tuple[Any, ...]:
        root = str(Path(__file__).parents[2])
        return exec, (f"import sys; sys.path.append({root!r}); from {__package__} import install; install()", {})


def _send_storage(storage: Any) -> Any:
    if storage in device_storages:
        _driver.needs_gpu("the sharing of a CUDA tensor with another process")
    return reductions.reduce_storage(storage)


def install() -> None:
    # This wraps `_bootstrap_inner` and not `run`, because subclasses of Thread override `run`.
    bootstrap = vars(threading.Thread)["_bootstrap_inner"]
    preparation = spawn.get_preparation_data

    def simulated_bootstrap(thread: threading.Thread) -> None:
        _calls.enter_thread()
        try:
            bootstrap(thread)
        finally:
            _calls.leave_thread()

    def simulated_preparation(name: str) -> dict[str, Any]:
        return {**preparation(name), "simulated_cuda": _InstallWhenUnpickled()}

    threading.Thread._bootstrap_inner = simulated_bootstrap  # type: ignore[attr-defined]
    spawn.get_preparation_data = simulated_preparation
    reduction.ForkingPickler.register(torch.UntypedStorage, _send_storage)
