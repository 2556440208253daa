# /// script
# dependencies = ["torch", "torchrl", "tensordict", "numpy", "packaging"]
# [tool.pinproof]
# title = "Import torchrl, and fill and sample a replay buffer"
# preload = ["torch", "torch._dynamo"]
# inputs = ["torchrl_tensordict.py"]
#
# [[tool.pinproof.matrix]]
# dependencies = ["numpy<2"] # torch 2.1 was built against NumPy 1.
# pins = { torch = "2.1.0", torchrl = ">=0.2,<=0.3.0", tensordict = ">=0.2,<=0.3.0" }
#
# # Before 0.8, torchrl allows every later tensordict. Those from 0.3 to 0.5 do not import on these two torch builds.
# [[tool.pinproof.matrix]]
# pins.torch = "2.7.1"
# pins.torchrl = { range = ">=0.2,<0.8", take = "minor" }
# pins.tensordict = ["0.6.0", "0.7.2", "0.16.1"]
#
# [[tool.pinproof.matrix]]
# pins.torch = "2.16.0"
# pins.torchrl = { range = ">=0.2,<0.8", take = "minor" }
# pins.tensordict = "0.16.1"
#
# [[tool.pinproof.matrix]]
# pins.torch = ["2.7.1", "2.16.0"]
# pins.torchrl = { range = ">=0.8", take = "minor" }
# pins.tensordict = { range = ">=0.8,<0.16", take = "minor" }
# ///
import importlib

import torch
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage, TensorDictReplayBuffer

from pinproof_cell import assert_equal

for part in ("collectors", "envs", "modules", "objectives"):
    importlib.import_module(f"torchrl.{part}")

buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(4))
buffer.extend(TensorDict({"step": torch.arange(4), "reward": torch.arange(4) * 2}, [4]))
batch = buffer.sample(8)
assert_equal(batch["reward"], batch["step"] * 2, "sampled rewards")
