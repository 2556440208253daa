"""What optimizers, gradient clipping and `GradScaler` need from the device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pinproof_cell._simulated_cuda._tags import CUDA, on_device

_group_on_cpu = torch._C._group_tensors_by_device_and_dtype


def _group(lists: list[list[Any]], with_indices: bool = False) -> dict[Any, Any]:
    """Group tensors by the device that they report. Callers move scales and learning rates to each group's device."""
    if not lists or not any(tensor is not None and on_device(tensor) for tensor in lists[0]):
        return dict(_group_on_cpu(lists, with_indices))
    groups = {}
    for device in (True, False):
        if kept := [index for index, tensor in enumerate(lists[0]) if on_device(tensor) == device]:
            part = [[tensors[index] for index in kept] if tensors else [] for tensors in lists]
            for (place, dtype), (members, indices) in _group_on_cpu(part, with_indices).items():
                groups[CUDA if device else place, dtype] = (members, [kept[index] for index in indices])
    return groups


def _unscale(gradients: list[Tensor], found_inf: Tensor, inverse_scale: Tensor) -> None:
    for gradient in gradients:
        if not gradient.isfinite().all():
            found_inf.fill_(1)
        gradient.mul_(inverse_scale.reshape(()))


def _update_scale(
    scale: Tensor, good_steps: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> Tensor:
    if found_inf.item():
        good_steps.zero_()
        return scale.mul_(backoff)
    if good_steps.add_(1).item() == interval:
        good_steps.zero_()
        if (scale * growth).isfinite():
            scale.mul_(growth)
    return scale


def _fused(name: str) -> Callable[..., None]:
    """Make a fused kernel out of torch's plain implementation of the same optimizer."""

    def kernel(*lists: list[Tensor], lr: Any, grad_scale: Any = None, found_inf: Any = None, **options: Any) -> None:
        if found_inf is not None and found_inf.item():
            return
        parameters, gradients, *moments, steps = lists
        if grad_scale is not None:
            torch._foreach_div_(gradients, grad_scale.item())
        # The caller has counted this step already, and the plain implementation counts it again.
        steps = [step - 1 for step in steps]
        plain = getattr(torch.optim._functional, name)
        plain(parameters, gradients, *moments, steps, foreach=False, lr=float(lr), **options)

    return kernel


# Old torch has these operators for CUDA only.
_KERNELS: dict[str, Callable[..., Any]] = {
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_amp_update_scale_": _update_scale,
    **{f"_fused_{name}_{overload}": _fused(name) for name in ("adam", "adamw") for overload in ("", ".tensor_lr")},
}
_LIBRARY = torch.library.Library("aten", "IMPL")


def install() -> None:
    torch._C._group_tensors_by_device_and_dtype = _group
    for name, kernel in _KERNELS.items():
        operator = f"aten::{name}"
        if torch._C._dispatch_has_kernel(operator) and not torch._C._dispatch_has_kernel_for_dispatch_key(
            operator, "CPU"
        ):
            _LIBRARY.impl(name, kernel, "CPU")
