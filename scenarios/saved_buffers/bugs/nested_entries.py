# /// script
# dependencies = ["torch==2.16.0", "tensordict==0.15.7"]
# ///
"""load_memmap drops, with no error, the nested entries of a folder that tensordict 0.3 wrote."""

import json
import tempfile
from pathlib import Path

import torch
from tensordict import TensorDict

with tempfile.TemporaryDirectory() as folder:
    TensorDict({"action": torch.ones(2), "next": {"reward": torch.ones(2)}}, [2]).memmap_(folder)

    # tensordict 0.3 wrote the subfolder too, but did not list it in meta.json.
    meta = Path(folder, "meta.json")
    meta.write_text(json.dumps({key: value for key, value in json.loads(meta.read_text()).items() if key != "next"}))

    assert set(TensorDict.load_memmap(folder).keys()) == {"action", "next"}
