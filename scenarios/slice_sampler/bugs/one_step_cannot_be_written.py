# /// script
# dependencies = ["torch==2.16.0", "torchrl==0.15.0"]
# ///
"""A TensorDictReplayBuffer with a row for each environment raises if it is extended by a single time step.

For data of shape [environments, 1], `_set_index_in_td` takes the index's shape [environments, 2] for one that needs
no reshaping. A collector yields such data whenever `frames_per_batch` equals the number of environments.
"""

import torch
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage, TensorDictReplayBuffer

buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(30, ndim=2))
for steps in (2, 1):
    buffer.extend(TensorDict({"reward": torch.zeros(3, steps)}, [3, steps]))
    print(f"extended by {steps}")
