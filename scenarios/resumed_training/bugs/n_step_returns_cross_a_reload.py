# /// script
# dependencies = ["torch==2.16.0", "stable-baselines3==2.9.2"]
# ///
"""After `load` and `load_replay_buffer`, n-step returns run from the saved episode into the next one.

Loading resets the environment, but nothing marks the last saved step as truncated. NStepReplayBuffer protects only
the newest step, so the protection is gone as soon as training adds another.
"""

import tempfile

import gymnasium
from stable_baselines3 import SAC


def pendulum(reward):
    return gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda _: reward)


with tempfile.TemporaryDirectory() as folder:
    agent = SAC("MlpPolicy", pendulum(0.0), n_steps=3, gamma=1, buffer_size=99, seed=0).learn(5)
    agent.save(f"{folder}/agent")
    agent.save_replay_buffer(f"{folder}/buffer")
    saved = agent.replay_buffer.observations[:5, 0].tolist()
    agent = SAC.load(f"{folder}/agent", pendulum(1.0))
    agent.load_replay_buffer(f"{folder}/buffer")
    agent.learn(5, reset_num_timesteps=False)

batch = agent.replay_buffer.sample(200)
returns = {float(reward) for seen, reward in zip(batch.observations.tolist(), batch.rewards) if seen in saved}
assert returns == {0}, f"the saved episode earned nothing, but its steps have the returns {sorted(returns)}"
