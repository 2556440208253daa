# /// script
# dependencies = ["torch", "numpy"]
# [tool.pinproof]
# title = "Pass arrays between torch and NumPy"
# inputs = ["torch_numpy.py"]
#
# [[tool.pinproof.matrix]]
# pins = { torch = "2.1.0", numpy = ["1.26.4", "2.0.0", "2.4.6"] }
#
# [[tool.pinproof.matrix]]
# pins = { torch = ["2.7.1", "2.16.0"], numpy = ["1.26.4", "2.4.6"] }
# ///
import numpy as np
import torch

from pinproof_cell import assert_equal

values = np.float32([1, 2, 3])
assert_equal((torch.from_numpy(values) * 2).numpy(), values * 2, "doubled values")
