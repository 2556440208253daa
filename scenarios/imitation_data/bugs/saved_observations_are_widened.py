# /// script
# dependencies = ["torch==2.7.1", "imitation==1.0.1", "stable-baselines3==2.2.1"]
# tool.uv.exclude-newer = "2025-06-11T17:34:39Z"
# ///
"""Demonstrations come back from `serialize.load` with other dtypes than they were saved with.

TrajectoryDatasetSequence builds its arrays from Python lists, so uint8 becomes int64 and float32 becomes float64.
Images then take eight times the memory, and no longer belong to their observation space.
"""

import tempfile

import numpy as np
from imitation.data import serialize, types

images = np.zeros((2, 4, 4), np.uint8)
with tempfile.TemporaryDirectory() as folder:
    serialize.save(folder, [types.Trajectory(images, np.zeros(1, int), infos=None, terminal=True)])
    loaded = serialize.load(folder)[0].obs

assert loaded.dtype == images.dtype, f"saved as {images.dtype}, loaded as {loaded.dtype}"
