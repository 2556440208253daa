"""Stands in for the parts of `torch.cuda` that find, select and fill the device, as one GPU that is never busy."""

from __future__ import annotations

from typing import Any

import torch

from pinproof_cell._simulated_cuda import _driver
from pinproof_cell._simulated_cuda._patching import always, replace
from pinproof_cell._simulated_cuda._tags import (
    CUDA,
    device_storages,
    means_device,
    require_device,
    start_device,
    tag_storage,
)


def _select(device: Any) -> int:
    """Make a device current, and return the one that was. A negative index selects nothing."""
    if isinstance(device, int) and device < 0:
        return -1
    require_device(device)
    return 0


_CUDA = {
    "is_available": always(True),
    "device_count": always(1),
    "current_device": always(0),
    "init": start_device,
    "set_device": _select,
    "_exchange_device": _select,
    "_maybe_exchange_device": _select,
    "synchronize": always(None),
    "empty_cache": always(None),
    "ipc_collect": always(None),
    "is_current_stream_capturing": always(False),
    "is_bf16_supported": always(True),
}
_ACCELERATOR = {
    **_CUDA,
    "current_accelerator": always(torch.device("cuda")),
    "current_device_index": always(0),
    "current_device_idx": always(0),
    "set_device_index": _select,
    "set_device_idx": _select,
}


def _scatter(devices: list[Any], chunk_sizes: Any, dim: int, tensor: torch.Tensor) -> tuple[torch.Tensor]:
    """`DataParallel` hands its inputs out through this, even to a single GPU."""
    if len(devices) != 1:
        _driver.needs_gpu("a scatter over several devices")
    return (tensor.cuda(devices[0]),)


def _saved_location(storage: Any) -> str | None:
    return str(CUDA) if getattr(storage, "_untyped_storage", storage) in device_storages else None


def _load(storage: Any, location: str) -> Any:
    if not location.startswith("cuda") or not means_device(location):
        return None
    storage = storage.clone()  # The loaded storage may share its memory with a mapped file.
    tag_storage(storage)
    return storage


def install() -> None:
    replace("torch.cuda", _CUDA)
    replace("torch.accelerator", _ACCELERATOR)
    torch._C._accelerator_exchangeDevice = torch._C._accelerator_maybeExchangeDevice = _select
    torch.nn.parallel._functions.Scatter.apply = staticmethod(_scatter)
    # Lightning calls this when it has finished.
    torch._C._cuda_clearCublasWorkspaces = always(None)
    torch.UntypedStorage.cuda = _driver.refusal("the move of a bare storage")
    # Recurrent layers would hand their weights to cuDNN.
    torch.backends.cudnn.is_acceptable = always(False)
    # Priority 1 puts this before torch's own entries for the CPU and CUDA.
    torch.serialization.register_package(1, _saved_location, _load)
