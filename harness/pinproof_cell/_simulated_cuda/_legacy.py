"""The old ways to make a tensor and to ask for its type: `torch.FloatTensor`, `torch.cuda.FloatTensor` and `x.new`.

Each is bound to one device. It takes a tensor or a `device` argument only from that device (tensor_new.cpp).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pinproof_cell._simulated_cuda import _driver
from pinproof_cell._simulated_cuda._tags import CPU, means_device, moved, on_device

Function = Callable[..., Any]


def _construct(on_cpu: Function, device: bool, args: Any, kwargs: dict[str, Any]) -> Any:
    own, other = ("cuda", "cpu") if device else ("cpu", "cuda")
    if len(args) == 1 and isinstance(args[0], Tensor) and on_device(args[0]) != device:
        raise TypeError(f"expected TensorOptions(device={own}) (got TensorOptions(device={other}))")
    if kwargs.get("device") is not None:
        if means_device(kwargs["device"]) != device:
            raise RuntimeError(f"legacy constructor expects device type: {own} but device type: {other} was passed")
        kwargs = {**kwargs, "device": CPU} if device else kwargs
    result = on_cpu(*args, **kwargs)
    with torch._C.DisableTorchFunction():
        return moved(result, True) if device else result


def _new(function: Function, tensor: Tensor, /, *args: Any, **kwargs: Any) -> Any:
    return _construct(lambda *given, **named: function(tensor, *given, **named), on_device(tensor), args, kwargs)


class _TensorType(type):
    """The metaclass of the replacements. torch's own types cannot be changed, and no mode sees their calls."""

    real: Any
    on_cpu: Any

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return _construct(cls.on_cpu, cls.real.is_cuda, args, kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.on_cpu) and on_device(value) == cls.real.is_cuda

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.real, name)

    @property
    def __name__(cls) -> str:  # type: ignore[override]
        return cls.__qualname__


def _set_default_type(real: Function) -> Function:
    def set_default(kind: Any) -> None:
        kind = kind.real if isinstance(kind, _TensorType) else kind
        if getattr(kind, "is_cuda", False) is True:
            _driver.needs_gpu("torch.set_default_tensor_type; torch.set_default_device is simulated")
        real(kind)

    return set_default


HANDLERS: dict[Any, Function] = {Tensor.new: _new}


def install() -> None:
    for name, on_cpu in list(vars(torch).items()):
        if isinstance(on_cpu, type) and on_cpu in torch._tensor_classes:
            for module in (torch, torch.cuda):
                members = {
                    "real": getattr(module, name),
                    "on_cpu": on_cpu,
                    "__module__": module.__name__,
                    "__qualname__": name,
                }
                # `Tensor.type` reads the dotted name from the class in C.
                setattr(module, name, _TensorType(f"{module.__name__}.{name}", (), members))
    torch._C._set_default_tensor_type = _set_default_type(torch._C._set_default_tensor_type)
