"""CUDA's rules on which operators accept tensors from two devices.

The general rule comes from the operator table that torch ships, `native_functions.yaml`. An operator gets
a generated check that all its tensors share a device, unless it is marked `device_check: NoCheck`. Those
are mostly elementwise, and `TensorIterator` lets them read a CPU tensor of no dimensions as a number. An operator
that is only made of others gets no check either, and its parts decide. The tables here hold the exceptions.
"""

from __future__ import annotations

import functools
import importlib.util
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch

from pinproof_cell._simulated_cuda._tags import on_device


class Operand(NamedTuple):
    """A tensor argument whose device is known."""

    name: str
    tensor: torch.Tensor
    on_device: bool
    written: bool


# These arguments may be on either device, because the kernel moves them or can read them there. `*` means all.
_ANYWHERE = {
    "copy": {"src"},
    "slice_scatter": {"src"},
    "select_scatter": {"src"},
    "diagonal_scatter": {"src"},
    "fill": {"value"},
    "set": {"*"},
    "is_same_size": {"*"},
    "is_set_to": {"*"},
    "resize_as": {"the_template"},
    "bernoulli": {"p"},
    "index_put": {"indices"},
    "_index_put_impl": {"indices"},
    "_foreach_copy": {"src"},
    "_foreach_addcdiv": {"scalars"},
    "_foreach_addcmul": {"scalars"},
    "_pack_padded_sequence": {"lengths"},
}
# These arguments may be on either device if they have no dimensions.
_SCALAR_ANYWHERE = {"index_put": "values", "_index_put_impl": "values", "index_fill": "value"}
# These functions compare devices by hand, and their parts would accept the mixture.
_ONE_DEVICE = {"meshgrid", "cartesian_prod", "block_diag", "quantile", "nanquantile"}
# These functions read an argument on the host, which is given here by its position and its keyword.
_ON_HOST = {
    "tensor_split": (1, "tensor_indices_or_sections"),
    **dict.fromkeys(("_foreach_addcdiv", "_foreach_addcdiv_", "_foreach_addcmul", "_foreach_addcmul_"), (3, "scalars")),
}


def check_call(function: Any, args: Any, kwargs: dict[str, Any], *, is_mixed: bool) -> None:
    """Apply the checks that a function makes by itself, before it calls any operator."""
    name = getattr(function, "__name__", "")
    if is_mixed and name in _ONE_DEVICE:
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} got both cuda:0 and cpu")
    if name in _ON_HOST:
        position, keyword = _ON_HOST[name]
        value = args[position] if position < len(args) else kwargs.get(keyword)
        if isinstance(value, torch.Tensor) and on_device(value):
            raise RuntimeError(f"{name} expected {keyword} to be on cpu, but it's on cuda:0")


@functools.cache
def _operator_table() -> dict[str, str]:
    spec = importlib.util.find_spec("torchgen")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("simulated CUDA reads torchgen, which this torch build lacks")
    table = Path(spec.origin).parent / "packaged" / "ATen" / "native" / "native_functions.yaml"
    entries = table.read_text(encoding="utf-8").split("\n- func: ")[1:]
    return {f"aten::{entry.partition('(')[0]}": entry for entry in entries}


def is_made_of_parts(operator: Any) -> bool:
    """Say whether an operator only calls others. It has no CUDA kernel then, and so no generated check."""
    entry = _operator_table().get(operator.name(), "")
    keys = re.findall(r"^    ([A-Z][\w, ]*):", entry, re.MULTILINE)
    has_kernel = "\n  structured" in entry or any(re.search(r"\bCUDA\b", key) for key in keys)
    return "CompositeExplicitAutograd" in keys and not has_kernel


def only_cpu_scalars_differ(operands: list[Operand]) -> bool:
    on_host = [operand for operand in operands if not operand.on_device]
    return 0 < len(on_host) < len(operands) and not any(operand.tensor.dim() for operand in on_host)


def family(operator: Any) -> str:
    """Return an operator's base name, such as `add` for both `aten::add.Tensor` and `aten::add_.Scalar`."""
    return str(operator._schema.name).partition("::")[2].rstrip("_")


def _device_name(operand: Operand) -> str:
    return "cuda:0" if operand.on_device else "cpu"


def _index(operands: list[Operand]) -> list[Operand]:
    indexed = [operand for operand in operands if operand.name == "self"]
    if indexed and not indexed[0].on_device and any(operand.on_device for operand in operands):
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    return indexed or operands[:1]


def _masked_fill(operands: list[Operand]) -> list[Operand]:
    # Only the value may be a CPU scalar: the mask may not.
    kept = [operand for operand in operands if operand.name != "value" or operand.on_device]
    if len({operand.on_device for operand in kept}) > 1:
        raise RuntimeError("expected self and mask to be on the same device, but got both cuda:0 and cpu")
    return kept


_OWN_RULES: dict[str, Callable[[list[Operand]], list[Operand]]] = {
    "index": _index,
    "_unsafe_index": _index,
    "masked_fill": _masked_fill,
}


def deciding(operator: Any, operands: list[Operand]) -> list[Operand]:
    """Return the operands that must share a device, which is then the device of the results."""
    name = family(operator)
    if name in _OWN_RULES:
        return _OWN_RULES[name](operands)
    free = _ANYWHERE.get(name, set())
    kept = [
        operand
        for operand in operands
        if not free & {operand.name, "*"}
        and not (operand.name == _SCALAR_ANYWHERE.get(name) and operand.tensor.dim() == 0)
    ]
    if any(operand.on_device for operand in kept) and _reads_cpu_scalars(operator):
        return [operand for operand in kept if operand.on_device or operand.written or operand.tensor.dim()]
    return kept


def _reads_cpu_scalars(operator: Any) -> bool:
    is_unchecked = "\n  device_check: NoCheck" in _operator_table().get(operator.name(), "")
    return is_unchecked or operator.namespace != "aten" or family(operator).startswith("_foreach_")


def require_one_device(operator: Any, operands: list[Operand]) -> None:
    for operand in operands:
        if operand.on_device != operands[0].on_device:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{_device_name(operands[0])} and {_device_name(operand)}! (when checking argument for "
                f"argument {operand.name} in method wrapper_CUDA_{family(operator)})"
            )
