"""Silent faults planted in the loading of saved agents and buffers must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELLS = {
    "saved_agents": "py3.11-numpy_1.26.4-stable-baselines3_2.2.1-torch_2.1.0",
    "saved_buffers": "py3.11-torch_2.1.0-torchrl_0.3.0",
}

ONE_LAYER_IS_NOT_LOADED = """
from stable_baselines3 import PPO

def load(*arguments, real=PPO.load, **options):
    agent = real(*arguments, **options)
    agent.policy.value_net.reset_parameters()
    return agent

PPO.load = staticmethod(load)
"""

THE_ACTIVATION_FALLS_BACK = """
import torch
from stable_baselines3 import PPO

def load(*arguments, real=PPO.load, **options):
    agent = real(*arguments, **options)
    agent.policy.mlp_extractor.policy_net[1] = torch.nn.ReLU()
    return agent

PPO.load = staticmethod(load)
"""

NORMALIZING_IS_SWITCHED_OFF = """
from stable_baselines3.common.vec_env import VecNormalize

def load(*arguments, real=VecNormalize.load):
    env = real(*arguments)
    env.norm_obs = False
    return env

VecNormalize.load = staticmethod(load)
"""

THE_CURSOR_IS_FORGOTTEN = """
from torchrl.data import ReplayBuffer

def loads(buffer, path, real=ReplayBuffer.loads):
    real(buffer, path)
    buffer._writer._cursor = 0

ReplayBuffer.loads = loads
"""

THE_LAST_ROW_IS_LOST = """
from torchrl.data import ReplayBuffer

def loads(buffer, path, real=ReplayBuffer.loads):
    real(buffer, path)
    buffer._storage._len -= 1

ReplayBuffer.loads = loads
"""

DOUBLES_PASS_THROUGH_SINGLE_PRECISION = """
import torch
from tensordict import TensorDict

def load(path, real=TensorDict.load_memmap):
    return real(path).apply(lambda leaf: leaf.float().double() if leaf.dtype == torch.float64 else leaf)

TensorDict.load_memmap = staticmethod(load)
"""

# The scenario, its fault, and the end of the names of a writing and a reading check.
FAULTS = {
    "one layer is not loaded": ("saved_agents", ONE_LAYER_IS_NOT_LOADED, "agent"),
    "the activation falls back": ("saved_agents", THE_ACTIVATION_FALLS_BACK, "agent"),
    "normalizing is switched off": ("saved_agents", NORMALIZING_IS_SWITCHED_OFF, "statistics"),
    "the cursor is forgotten": ("saved_buffers", THE_CURSOR_IS_FORGOTTEN, "buffer"),
    "the last row is lost": ("saved_buffers", THE_LAST_ROW_IS_LOST, "buffer"),
    "doubles lose precision": ("saved_buffers", DOUBLES_PASS_THROUGH_SINGLE_PRECISION, "tensordict"),
}


@pytest.mark.parametrize(("scenario", "fault", "thing"), FAULTS.values(), ids=FAULTS)
def test_fault_is_wrong(planted, scenario, fault, thing):
    cell = f"{scenario}-{CELLS[scenario]}+{CELLS[scenario]}"
    result = planted(scenario, fault, cell=cell, select=f"save_{thing} or load_{thing}")

    assert [ran["outcome"] for ran in result["checks"]] == ["wrong"]
    assert not result["expected"]
