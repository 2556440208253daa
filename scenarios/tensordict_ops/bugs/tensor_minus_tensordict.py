# /// script
# dependencies = ["torch==2.7.1", "tensordict==0.9.0"]
# tool.uv.exclude-newer = "2025-07-16T16:17:53Z"
# ///
"""`tensor - td` computes `td - tensor`. Where it has to broadcast the tensor, `rsub` goes on as `sub`."""

import torch
from tensordict import TensorDict

data = TensorDict({"value": torch.tensor([1.0, 2.0])}, [2])

difference = (torch.tensor([10.0, 10.0]) - data)["value"].tolist()
assert difference == [9, 8], f"got {difference}, not [9, 8]"
