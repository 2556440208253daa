# /// script
# dependencies = ["torch==2.7.1", "imitation==1.0.1", "stable-baselines3==2.2.1"]
# tool.uv.exclude-newer = "2025-06-11T17:34:39Z"
# ///
"""imitation cannot load a policy that it has just saved.

`save_policy` pickles the whole module, and `reconstruct_policy` calls `torch.load` without `weights_only=False`.
Newer releases of torch refuse that. `dagger.reconstruct_trainer` has the same call.
"""

import tempfile
from pathlib import Path

import gymnasium
from imitation.algorithms import bc
from imitation.policies.base import FeedForward32Policy
from imitation.util import util

space = gymnasium.spaces.Discrete(2)
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "policy.pt"
    util.save_policy(FeedForward32Policy(space, space, lambda progress: 0.1), path)
    bc.reconstruct_policy(str(path))
