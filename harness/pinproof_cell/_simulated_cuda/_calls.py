"""The function mode, which sees each torch call made from Python and puts its results on a device."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import overrides
from torch.utils import _device, _python_dispatch

from pinproof_cell._simulated_cuda import _driver, _gradients, _methods, _operators
from pinproof_cell._simulated_cuda._tags import (
    CPU,
    means_device,
    moved,
    on_device,
    pinned_storages,
    place,
    storage_of,
    tensors_in,
)

# These ignore the devices of their arguments, which are sizes and numbers.
_FACTORIES = frozenset(
    function for function in _device._device_constructors() if not function.__name__.startswith(("sparse", "vander"))
)
_HANDLERS = {**_methods.HANDLERS, **_gradients.HANDLERS}


class _Simulation(overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not all(issubclass(kind, torch.Tensor) for kind in types):
            # A container such as TensorDict unpacks itself, and its calls on tensors come back here.
            return NotImplemented
        kwargs = dict(kwargs or {})
        try:
            if function in _gradients.BACKWARD_PASSES:
                return _gradients.BACKWARD_PASSES[function](function, *args, **kwargs)
            return _operators.without_net(_call, function, args, kwargs)
        except (RuntimeError, AssertionError) as error:
            device_inputs = any(map(on_device, tensors_in([*args, *kwargs.values()])))
            _driver.excuse(error, function, device_inputs=device_inputs)
            raise


def _call(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if function in _device._device_constructors() and kwargs.get("device") is None:
        _apply_default_device(kwargs)
    if kwargs.get("pin_memory"):
        result = _call(function, args, {**kwargs, "pin_memory": False})
        pinned_storages.add(storage_of(result))
        return result
    if function in _HANDLERS:
        return _HANDLERS[function](function, *args, **kwargs)
    if kwargs.get("device") is not None:
        return _create(function, args, kwargs, means_device(kwargs["device"]))
    if function in _FACTORIES:
        return _create(function, args, kwargs, kwargs.get("out") is not None and on_device(kwargs["out"]))
    if function is torch.Tensor.__setitem__:
        args = (args[0], _indices_beside(args[1], on_device(args[0])), args[2])
    return _compute(function, args, kwargs)


def _indices_beside(index: Any, device: bool) -> Any:
    """Assignment moves its indices. Left as they are, torch would take a shortcut meant for one device."""
    if type(index) is tuple:
        return tuple(_indices_beside(part, device) for part in index)
    return moved(index, device) if isinstance(index, torch.Tensor) else index


def _apply_default_device(kwargs: dict[str, Any]) -> None:
    """`torch.set_default_device` is a mode too, and newer torch puts it underneath this one."""
    for mode in overrides._get_current_function_mode_stack():
        if isinstance(mode, _device.DeviceContext):
            kwargs["device"] = mode.device


def _create(function: Callable[..., Any], args: Any, kwargs: dict[str, Any], device: bool) -> Any:
    _check_generator(kwargs, device)
    if not device:
        return function(*args, **kwargs)
    if kwargs.get("out") is not None and not on_device(kwargs["out"]):
        raise RuntimeError("Expected out tensor to have device cuda:0, but got cpu instead")
    result = function(*args, **{**kwargs, "device": CPU})
    if isinstance(result, torch.Tensor) and result.layout is not torch.strided:
        result = result.clone()  # A sparse tensor is a view of the values it was given.
    return _on_device(result)


def _compute(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    inputs = tensors_in([*args, *kwargs.values()])
    places = set(map(on_device, inputs))
    if len(places) == 2:
        judge = _operators.Judge(inputs)
        with _operators.pushed(judge):
            result = function(*args, **kwargs)
        judge.settle(result, True)
        return result
    _check_generator(kwargs, True in places)
    result = function(*args, **kwargs)
    return _on_device(result) if True in places else result


def _on_device(result: Any) -> Any:
    for tensor in tensors_in([result]):
        place(tensor, True)
    return result


def _check_generator(kwargs: dict[str, Any], device: bool) -> None:
    generator = kwargs.get("generator")
    wanted = "cuda" if device else "cpu"
    if generator is not None and generator.device.type != wanted:
        raise RuntimeError(f"Expected a '{wanted}' device type for generator but found '{generator.device.type}'")


_SIMULATION = _Simulation()


def enter_thread() -> None:
    """Modes belong to a thread, so each one has to enter."""
    overrides._push_mode(_SIMULATION)
    _python_dispatch._push_mode(_operators.NET)


def leave_thread() -> None:
    """A mode left to the thread's destructor aborts the process if Python is shutting down by then."""
    while torch._C._len_torch_function_stack():
        overrides._pop_mode()
    while torch._C._len_torch_dispatch_stack():
        _python_dispatch._pop_mode()


@contextlib.contextmanager
def resumed() -> Iterator[None]:
    """Simulate in code that torch calls back, where it has taken the function mode off."""
    if _SIMULATION in overrides._get_current_function_mode_stack():
        yield
    else:
        with _SIMULATION:
            yield
