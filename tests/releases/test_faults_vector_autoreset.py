"""Silent faults planted in vector_autoreset must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "vector_autoreset-py3.11-gymnasium_1.4.0"

TIME_LIMITS_TERMINATE = """
from gymnasium.vector import SyncVectorEnv

def merged(self, actions, step=SyncVectorEnv.step):
    observations, rewards, terminated, truncated, info = step(self, actions)
    return observations, rewards, terminated | truncated, truncated, info

patch(SyncVectorEnv, "step", merged)
"""

STATISTICS_SEE_ONE_ENVIRONMENT = """
from gymnasium.wrappers.utils import RunningMeanStd

patch(RunningMeanStd, "update", lambda self, batch, update=RunningMeanStd.update: update(self, batch[:1]))
"""

RETURNS_RUN_ON_INTO_THE_NEXT_EPISODE = """
from gymnasium.wrappers.vector import RecordEpisodeStatistics

def forgetful(self, actions, step=RecordEpisodeStatistics.step):
    self.prev_dones[:] = False
    return step(self, actions)

patch(RecordEpisodeStatistics, "step", forgetful)
"""

FAULTS = {
    "test_steps[sync-next_step]": TIME_LIMITS_TERMINATE,
    "test_normalized_observations": STATISTICS_SEE_ONE_ENVIRONMENT,
    "test_episode_statistics[next_step]": RETURNS_RUN_ON_INTO_THE_NEXT_EPISODE,
}


def test_faults_are_wrong(caught):
    assert caught(CELL, FAULTS) == set(FAULTS)
