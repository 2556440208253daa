# /// script
# dependencies = ["gymnasium==1.4.0"]
# ///
"""A vector environment cuts a float in `info` to an int if an earlier environment gave an int for that key.

`VectorEnv._add_info` takes the array's dtype from the first value. A total that starts as `0` is enough to set it off.
"""

import gymnasium


class Bonus(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {"bonus": 0.75 if action else 0}


envs = gymnasium.vector.SyncVectorEnv([Bonus, Bonus])
envs.reset()
bonus = envs.step([0, 1])[4]["bonus"].tolist()
assert bonus == [0, 0.75], f"got {bonus}, not [0, 0.75]"
