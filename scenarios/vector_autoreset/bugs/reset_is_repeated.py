# /// script
# dependencies = ["gymnasium==1.4.0"]
# ///
"""Without shared memory, AsyncVectorEnv resets once more if reset() comes just after an episode's end.

The worker clears its `autoreset` flag inside `if shared_memory:`. The first action of the new episode is dropped,
and so is the seeded start state.
"""

import gymnasium

if __name__ == "__main__":
    for shared_memory in (True, False):
        envs = gymnasium.vector.AsyncVectorEnv(
            [lambda: gymnasium.make("CartPole-v1", max_episode_steps=1)], shared_memory=shared_memory
        )
        envs.reset(seed=0)
        envs.step([0])
        envs.reset(seed=0)
        _, rewards, *_ = envs.step([0])
        envs.close()
        assert rewards[0] == 1, f"{shared_memory=}: the first step after reset() earned {rewards[0]}, not 1"
