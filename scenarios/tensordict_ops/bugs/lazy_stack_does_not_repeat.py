# /// script
# dependencies = ["torch==2.16.0", "tensordict==0.16.1"]
# ///
"""`repeat` raises a TypeError on a lazy stack with one batch dimension.

The stack passes the remaining repeats on to its members. There are none, and the members' `repeat` needs at least one.
"""

import torch
from tensordict import TensorDict, lazy_stack

steps = [TensorDict({"reward": torch.tensor(reward)}) for reward in (1, 2)]

assert torch.stack(steps).repeat(2)["reward"].tolist() == [1, 2, 1, 2]
assert lazy_stack(steps).repeat(2)["reward"].tolist() == [1, 2, 1, 2]
