# /// script
# dependencies = ["torch", "torchrl"]
# [tool.pinproof]
# title = "Load torchrl's compiled extension, which only prioritized replay needs"
# preload = ["torch"]
# inputs = ["torchrl_extension.py"]
#
# [[tool.pinproof.matrix]]
# dependencies = ["numpy<2"] # torch 2.1 was built against NumPy 1.
# pins = { torch = ["2.1.0", "2.7.1", "2.16.0"], torchrl = ">=0.2" }
# ///
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

import torch  # noqa: F401  The extension links against the libraries that this loads.

from pinproof_cell import assert_equal

# The extension is loaded without its package, so that the version of tensordict plays no part.
spec = PathFinder.find_spec("_torchrl", find_spec("torchrl").submodule_search_locations)
if spec is None:
    raise ModuleNotFoundError("No module named 'torchrl._torchrl'")
extension = module_from_spec(spec)
spec.loader.exec_module(extension)

tree = extension.SumSegmentTreeFp32(4)
tree[0], tree[2] = 1.5, 2.0
assert_equal(tree.query(0, 4), 3.5, "sum of the segment tree")
