"""Gives each gradient the device of its tensor. The device rules are not checked inside the backward pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pinproof_cell._simulated_cuda._tags import moved, on_device, place, tensors_in

Function = Callable[..., Any]


def _check_seeds(outputs: Any, seeds: Any) -> None:
    pairs = zip(tensors_in([outputs]), seeds if isinstance(seeds, (list, tuple)) else [seeds])
    for output, seed in pairs:
        # The autograd engine moves a gradient of no dimensions by itself.
        if seed is not None and seed.dim() and on_device(seed) != on_device(output):
            raise RuntimeError("invalid gradient: expected it on the same device as the output")


def _backward(function: Function, outputs: Any, /, *args: Any, **kwargs: Any) -> None:
    _check_seeds(outputs, kwargs.get("gradient", kwargs.get("grad_tensors")))
    function(outputs, *args, **kwargs)


def _grad(function: Function, outputs: Any, inputs: Any, /, *args: Any, **kwargs: Any) -> Any:
    _check_seeds(outputs, kwargs.get("grad_outputs"))
    gradients = function(outputs, inputs, *args, **kwargs)
    return tuple(
        moved(gradient, on_device(tensor)) if gradient is not None and isinstance(tensor, Tensor) else gradient
        for gradient, tensor in zip(gradients, inputs)
    )


def _read(function: Function, tensor: Tensor) -> Tensor | None:
    gradient = function(tensor)
    return None if gradient is None else place(gradient, on_device(tensor))


def _write(function: Function, tensor: Tensor, gradient: Tensor | None) -> None:
    if isinstance(gradient, Tensor) and on_device(gradient) != on_device(tensor):
        raise RuntimeError("assigned grad has data located on a different device")
    function(tensor, gradient)


# These run with `_operators.TAG_KEEPER` on, so that a custom `backward` or a module's hook gets tagged tensors.
BACKWARD_PASSES: dict[Any, Function] = {
    Tensor.backward: _backward,
    torch.autograd.backward: _backward,
    torch.autograd.grad: _grad,
}
HANDLERS: dict[Any, Function] = {Tensor.grad.__get__: _read, Tensor.grad.__set__: _write}
