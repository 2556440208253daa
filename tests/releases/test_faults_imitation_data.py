"""Silent faults planted in imitation_data must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "imitation_data-py3.11-datasets_2.19.2-imitation_1.0.1-stable-baselines3_2.2.1-torch_2.1.0"

LAST_OBSERVATION_IS_THE_NEXT_RESET = """
from stable_baselines3.common.vec_env import DummyVecEnv

def after_reset(self, step=DummyVecEnv.step_wait):
    observations, rewards, dones, infos = step(self)
    return observations, rewards, dones, [{"terminal_observation": each} for each in observations]

patch(DummyVecEnv, "step_wait", after_reset)
"""

TERMINAL_FLAGS_ARE_NOT_SAVED = """
from imitation.data import huggingface_utils

def unfinished(trajectories, convert=huggingface_utils.trajectories_to_dict):
    return {**convert(trajectories), "terminal": [False] * len(trajectories)}

patch(huggingface_utils, "trajectories_to_dict", unfinished)
"""

LABELS_ARE_THE_LEARNERS_ACTIONS = """
from imitation.algorithms.dagger import InteractiveTrajectoryCollector as Collector

def mislabelled(self, actions, step=Collector.step_async):
    step(self, actions)
    self._last_user_actions = self.venv.actions

patch(Collector, "step_async", mislabelled)
"""

FAULTS = {
    "test_demonstrations": LAST_OBSERVATION_IS_THE_NEXT_RESET,
    "test_saved_demonstrations": TERMINAL_FLAGS_ARE_NOT_SAVED,
    "test_dagger_rounds": LABELS_ARE_THE_LEARNERS_ACTIONS,
}


def test_faults_are_wrong(caught):
    assert caught(CELL, FAULTS) == set(FAULTS)
