"""Silent faults planted in resumed_training must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "resumed_training-py3.11-numpy_2.4.6-stable-baselines3_2.9.2-torch_2.16.0"

OPTIMIZER_STATE_IS_LOST = """
from torch.optim import Adam

patch(Adam, "load_state_dict", lambda self, state: None)
"""

SCHEDULES_START_OVER = """
from stable_baselines3 import DQN

def restarted(self, step, total):
    start = self._num_timesteps_at_start
    self._current_progress_remaining = 1 - (step - start) / (total - start)

patch(DQN, "_update_current_progress_remaining", restarted)
"""

REPLAY_BUFFER_IS_OVERWRITTEN = """
from stable_baselines3 import DQN

def rewound(self, path, load=DQN.load_replay_buffer):
    load(self, path)
    self.replay_buffer.pos = 0

patch(DQN, "load_replay_buffer", rewound)
"""

FAULTS = {
    "test_training_goes_on[PPO]": OPTIMIZER_STATE_IS_LOST,
    "test_exploration_goes_on": SCHEDULES_START_OVER,
    "test_replay_buffer_goes_on[plain]": REPLAY_BUFFER_IS_OVERWRITTEN,
}


def test_faults_are_wrong(caught):
    assert caught(CELL, FAULTS) == set(FAULTS)
