# /// script
# dependencies = ["torch==2.16.0", "torchtyping==0.1.5", "typeguard==2.13.3"]
# ///
"""Every shape check of torchtyping reads Tensor.names, which torch has removed."""

import torch
from torchtyping import TensorType

assert isinstance(torch.zeros(3), TensorType[3])
