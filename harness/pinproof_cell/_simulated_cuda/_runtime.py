"""Stands in for the parts of `torch.cuda` that ordinary code calls, as one GPU that finishes all work at once."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from pinproof_cell._simulated_cuda import _driver
from pinproof_cell._simulated_cuda._tags import CPU, CUDA, device_storages, means_device, tag_storage

_CpuGenerator = torch.Generator


class _DefaultStream:
    device = CUDA
    device_index = 0

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        _driver.needs_gpu(f"Stream.{name}")


def _standing_in_for(real: Any) -> Any:
    """Make the metaclass of a subclass that replaces a C type, so that `isinstance` still accepts the original."""
    return type("StandIn", (type(real),), {"__instancecheck__": lambda cls, value: isinstance(value, real)})


def _cpu_only(real: Any) -> Any:
    """Wrap `torch.Stream` or `torch.Event`, which default to the GPU, so that only a CPU one can be created."""

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        if str(args[0] if args else kwargs.get("device")) != "cpu":
            _driver.needs_gpu(f"torch.{real.__name__}")
        return real(*args, **kwargs)

    return _standing_in_for(real)(real.__name__, (real,), {"__new__": new, "__module__": "torch"})


class Generator(_CpuGenerator, metaclass=_standing_in_for(_CpuGenerator)):  # type: ignore[misc, valid-type, metaclass]
    """Replaces `torch.Generator`. A generator for the simulated device draws the same numbers as one for the CPU."""

    device = CUDA

    def __new__(cls, device: Any = "cpu") -> Any:
        return _CpuGenerator.__new__(cls, CPU) if means_device(device) else _CpuGenerator(device)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_generator, (self.get_state(),)


def _restore_generator(state: torch.Tensor) -> Any:
    return Generator(CUDA).set_state(state)


def _always(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def _select(device: Any) -> int:
    """Make a device current, and return the one that was. A negative index selects nothing."""
    if isinstance(device, int) and device < 0:
        return -1
    if not means_device(device):
        raise ValueError(f"Expected a cuda device, but got: {device}")
    return 0


_STREAM = _DefaultStream()
_CUDA = {
    "is_available": _always(True),
    "device_count": _always(1),
    "current_device": _always(0),
    "init": _always(None),
    "set_device": _select,
    "_exchange_device": _select,
    "_maybe_exchange_device": _select,
    "synchronize": _always(None),
    "empty_cache": _always(None),
    "current_stream": _always(_STREAM),
    "default_stream": _always(_STREAM),
    "is_current_stream_capturing": _always(False),
    "is_bf16_supported": _always(True),
    "get_device_name": _always("pinproof simulated CUDA"),
    "reset_peak_memory_stats": _always(None),
    # Without a GPU torch reports no memory in use, so a test for leaks would pass falsely.
    "memory_stats": _driver.refusal("memory statistics"),
    # The device draws from the CPU's generator.
    "get_rng_state": lambda device="cuda": torch.get_rng_state(),
    "set_rng_state": lambda new_state, device="cuda": torch.set_rng_state(new_state),
}
_ACCELERATOR = {
    **_CUDA,
    "current_accelerator": _always(torch.device("cuda")),
    "current_device_index": _always(0),
    "current_device_idx": _always(0),
    "set_device_index": _select,
    "set_device_idx": _select,
}


def _replace(package: str, replacements: dict[str, Any]) -> None:
    """Replace functions in a package and in those of its modules that hold them under the same name."""
    modules = [module for name, module in list(sys.modules.items()) if f"{name}.".startswith(f"{package}.")]
    for name, replacement in replacements.items():
        real = getattr(sys.modules.get(package), name, None)
        for module in modules:
            if real is not None and vars(module).get(name) is real:
                setattr(module, name, replacement)


def _saved_location(storage: Any) -> str | None:
    return str(CUDA) if getattr(storage, "_untyped_storage", storage) in device_storages else None


def _load(storage: Any, location: str) -> Any:
    if not location.startswith("cuda") or not means_device(location):
        return None
    storage = storage.clone()  # The loaded storage may share its memory with a mapped file.
    tag_storage(storage)
    return storage


def install() -> None:
    _replace("torch.cuda", _CUDA)
    _replace("torch.accelerator", _ACCELERATOR)
    torch.Generator = Generator
    for name in {"Stream", "Event"} & vars(torch).keys():
        setattr(torch, name, _cpu_only(getattr(torch, name)))
    torch.UntypedStorage.cuda = _driver.refusal("the move of a bare storage")
    # Recurrent layers would hand their weights to cuDNN.
    torch.backends.cudnn.is_acceptable = _always(False)
    # Priority 1 puts this before torch's own entries for the CPU and CUDA.
    torch.serialization.register_package(1, _saved_location, _load)
