"""Answers questions about the GPU's make and memory, which scripts mostly ask in order to log the answer."""

from __future__ import annotations

import collections
import dataclasses
import importlib.util
import itertools
from typing import Any

import torch

from pinproof_cell._simulated_cuda import _driver, _usage
from pinproof_cell._simulated_cuda._patching import always, replace
from pinproof_cell._simulated_cuda._tags import device_storages, require_device


@dataclasses.dataclass(frozen=True)
class _Properties:
    name: str = "pinproof simulated CUDA"
    # This is the first capability that has bfloat16, which the device claims to support.
    major: int = 8
    minor: int = 0
    total_memory: int = 16 * 2**30
    multi_processor_count: int = 64
    max_threads_per_multi_processor: int = 2048
    warp_size: int = 32
    is_integrated: int = 0
    is_multi_gpu_board: int = 0
    uuid: str = "00000000-0000-0000-0000-000000000000"

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(torch.cuda._CudaDeviceProperties, name):
            _driver.needs_gpu(f"a query of the device's {name}")
        raise AttributeError(f"'_CudaDeviceProperties' object has no attribute '{name}'")


def _properties(device: Any = None) -> _Properties:
    require_device(device)
    _usage.placeholder("device properties")
    return _Properties()


def _memory_stats(device: Any = None) -> dict[str, int]:
    """Count the tensors that are on the device. With a constant, a test for leaks would pass whatever the code did."""
    require_device(device)
    _usage.placeholder("memory figures")
    figures = {"current": device_storages.count_bytes(), "peak": device_storages.peak_bytes}
    # Every other figure of the allocator reads as 0.
    stats: dict[str, int] = collections.defaultdict(int, num_ooms=0, num_alloc_retries=0)
    for kind, moment in itertools.product(("allocated", "active", "requested", "reserved"), figures):
        # CUDA's allocator keeps what it has reserved.
        stats[f"{kind}_bytes.all.{moment}"] = figures["peak" if kind == "reserved" else moment]
    return stats


def _free_and_total(device: Any = None) -> tuple[int, int]:
    total = _Properties.total_memory
    return max(0, total - _memory_stats(device)["reserved_bytes.all.current"]), total


def _sensor(device: Any = None) -> int:
    require_device(device)
    _usage.placeholder("sensor readings")
    return 0


_MEMORY = {
    "memory_stats": _memory_stats,
    "mem_get_info": _free_and_total,
    "get_memory_info": _free_and_total,
    "reset_peak_memory_stats": lambda device=None: device_storages.reset_peak(),
    "reset_accumulated_memory_stats": always(None),
    "set_per_process_memory_fraction": always(None),
    # These would answer that nothing is allocated.
    "memory_stats_as_nested_dict": _driver.refusal("the allocator's own statistics"),
    "memory_snapshot": _driver.refusal("a memory snapshot"),
}
_SENSORS = ("utilization", "memory_usage", "temperature", "power_draw", "clock_rate")


def install() -> None:
    # torch derives the name, the capability, `memory_allocated` and the like from these.
    replace("torch.cuda", {"get_device_properties": _properties, **_MEMORY})
    replace("torch.accelerator", _MEMORY)
    # Without this package, torch refuses to read the sensors of a real GPU too.
    if importlib.util.find_spec("pynvml"):
        replace("torch.cuda", dict.fromkeys(_SENSORS, _sensor))
