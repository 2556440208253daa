# /// script
# dependencies = ["torch==2.16.0", "torchtyping==0.1.5", "typeguard==2.13.3"]
# ///
"""Every shape check of torchtyping reads Tensor.names, which torch has removed."""

import torch
from torchtyping import TensorType, patch_typeguard
from typeguard import typechecked

patch_typeguard()


@typechecked
def total(values: TensorType[3]) -> float:
    return values.sum().item()


assert total(torch.ones(3)) == 3
