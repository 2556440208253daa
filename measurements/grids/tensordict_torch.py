# /// script
# dependencies = ["torch", "tensordict", "numpy", "packaging"]
# [tool.pinproof]
# title = "Import tensordict, and stack and index a TensorDict"
# preload = ["torch", "torch._dynamo"]
# inputs = ["tensordict_torch.py"]
#
# [[tool.pinproof.matrix]]
# dependencies = ["numpy<2"] # torch 2.1 was built against NumPy 1.
# pins = { torch = "2.1.0", tensordict = ["0.2.1", "0.3.0"] }
#
# [[tool.pinproof.matrix]]
# pins = { torch = "2.7.1", tensordict = [">=0.2,<0.8", "0.9.1", "0.16.1"] }
#
# [[tool.pinproof.matrix]]
# pins = { torch = "2.16.0", tensordict = ["0.3.0", "0.5.0", "0.6.0", "0.16.1"] }
# ///
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule

from pinproof_cell import assert_equal

rows = torch.stack([TensorDict({"x": torch.tensor([number])}, []) for number in (1, 2, 3)])
negated = TensorDictModule(torch.neg, in_keys=["x"], out_keys=["y"])(rows.contiguous())
assert_equal(negated[1:]["y"].tolist(), [[-2], [-3]], "negated rows")
