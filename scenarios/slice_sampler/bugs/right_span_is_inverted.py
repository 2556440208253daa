# /// script
# dependencies = ["torch==2.16.0", "torchrl==0.15.0"]
# ///
"""SliceSampler's integer `span` is inverted on the right.

The docs promise at least `slice_len - span` steps in a slice, and the left side keeps to that. On the right, the last
start is `length - span - 1` where it should be `length - slice_len + span`, so the shortest slice has `span + 1` steps.
"""

import torch
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage, ReplayBuffer, SliceSampler

torch.manual_seed(0)
for span in ((1, 0), (0, 1)):
    sampler = SliceSampler(slice_len=8, traj_key="episode", span=span)
    buffer = ReplayBuffer(storage=LazyTensorStorage(20), sampler=sampler)
    buffer.extend(TensorDict({"episode": torch.zeros(10)}, [10]))
    shortest = min(len(buffer.sample(8)) for _ in range(100))
    assert shortest == 7, f"{span=}: the shortest slice has {shortest} steps, not 7"
