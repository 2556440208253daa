# /// script
# dependencies = ["gym==0.26.2"]
# ///
"""gym checks an environment's first step against a type alias that numpy 2 dropped (openai/gym issue 3294)."""

import gym

cartpole = gym.make("CartPole-v1")
cartpole.reset(seed=0)
_, reward, terminated, truncated, _ = cartpole.step(0)
assert (reward, terminated, truncated) == (1.0, False, False)
