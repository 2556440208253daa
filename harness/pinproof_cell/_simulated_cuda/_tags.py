"""Tracks which tensors are on the device. The tag is on the storage, so views and parameters share it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

CPU = torch.device("cpu")
CUDA = torch.device("cuda", 0)


class StorageSet:
    """A set of storages by address. Its weak references let the data be freed, but keep the address from reuse."""

    _SMALLEST_SWEEP = 4096

    def __init__(self) -> None:
        self._members: dict[int, StorageWeakRef] = {}
        self._sweep_at = self._SMALLEST_SWEEP

    def __contains__(self, storage: Any) -> bool:
        return storage is not None and storage._cdata in self._members

    def add(self, storage: Any) -> None:
        if storage is None or storage._cdata in self._members:
            return
        self._members[storage._cdata] = StorageWeakRef(storage)
        if len(self._members) > self._sweep_at:
            self.sweep()

    def sweep(self) -> None:
        for address, reference in self._members.copy().items():
            if reference.expired():
                self._forget(address)
        self._sweep_at = max(self._SMALLEST_SWEEP, 2 * len(self._members))

    def discard(self, storage: Any) -> None:
        if storage is not None:
            self._forget(storage._cdata)

    def _forget(self, address: int) -> None:
        self._members.pop(address, None)


class _DeviceMemory(StorageSet):
    """The storages on the device, and how many bytes they take."""

    _BLOCK = 512  # CUDA's allocator rounds each size up to a multiple of this.
    # Counting is slow, so it is put off until the peak may have grown by this factor.
    _PEAK_PRECISION = 1.125

    def __init__(self) -> None:
        super().__init__()
        self._sizes: dict[int, int] = {}
        self._at_most = self.peak_bytes = 0

    def add(self, storage: Any) -> None:
        if storage is not None and storage not in self:
            super().add(storage)
            self._sizes[storage._cdata] = size = -(-storage.nbytes() // self._BLOCK) * self._BLOCK
            self._at_most += size
            if self._at_most > self._PEAK_PRECISION * self.peak_bytes:
                self.count_bytes()

    def count_bytes(self) -> int:
        self.sweep()
        self._at_most = now = sum(self._sizes.copy().values())
        self.peak_bytes = max(self.peak_bytes, now)
        return now

    def reset_peak(self) -> None:
        self.peak_bytes = self.count_bytes()

    def _forget(self, address: int) -> None:
        self._sizes.pop(address, None)
        super()._forget(address)


device_storages = _DeviceMemory()
pinned_storages = StorageSet()
_owner: int | None = None  # This is the id of the process that first used the device.


def storage_of(tensor: torch.Tensor) -> Any:
    """Return the CPU storage behind a tensor, or None for a tensor without one, such as a meta tensor."""
    with torch._C.DisableTorchFunction():
        while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            tensor = torch._C._functorch.get_unwrapped(tensor)
        if not tensor.is_cpu or tensor.is_mkldnn:
            return None
        if tensor.is_sparse:
            tensor = tensor._values()
        elif "sparse" in str(tensor.layout):
            tensor = tensor.detach().values()
        return tensor.untyped_storage()


def on_device(tensor: torch.Tensor) -> bool:
    return storage_of(tensor) in device_storages


def start_device() -> None:
    global _owner
    if _owner is None:
        _owner = os.getpid()
        # Among others, `torch.utils.checkpoint` reads this to decide whether to save the device's random state.
        torch.cuda._initialized = True
    elif _owner != os.getpid():
        raise RuntimeError(
            "Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing, "
            "you must use the 'spawn' start method"
        )


def tag_storage(storage: Any) -> None:
    start_device()
    device_storages.add(storage)


def place(tensor: torch.Tensor, device: bool) -> torch.Tensor:
    """Declare a tensor that nothing else shares to be on the device, or on the host."""
    if device:
        tag_storage(storage_of(tensor))
    else:
        device_storages.discard(storage_of(tensor))
    return tensor


def moved(tensor: torch.Tensor, device: bool) -> torch.Tensor:
    """Return the tensor itself if it is already on the wanted side, and otherwise a copy on that side."""
    return tensor if on_device(tensor) == device else place(tensor.to(CPU, copy=True), device)


def tensors_in(values: Iterable[Any]) -> list[torch.Tensor]:
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += tensors_in(value)
    return found


def means_device(device: Any) -> bool:
    """Say whether a `device` argument names the GPU. Naming a second GPU raises CUDA's own error."""
    with torch._C.DisableTorchFunction():
        named = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if named.type == "cuda" and named.index:
        raise RuntimeError("CUDA error: invalid device ordinal")
    return bool(named.type == "cuda")


def require_device(device: Any) -> None:
    """Refuse a `device` argument of `torch.cuda` that is neither the GPU nor None, which means the current one."""
    if device is not None and not isinstance(device, torch.cuda.device) and not means_device(device):
        raise ValueError(f"Expected a cuda device, but got: {device}")
