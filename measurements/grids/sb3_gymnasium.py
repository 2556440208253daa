# /// script
# dependencies = ["torch", "stable-baselines3", "gymnasium", "numpy"]
# [tool.pinproof]
# title = "Train, save and load a stable-baselines3 agent on CartPole"
# preload = ["torch", "torch._dynamo"]
# inputs = ["sb3_gymnasium.py"]
#
# [[tool.pinproof.matrix]]
# pins.torch = "2.7.1"
# pins.stable-baselines3 = ["2.0.0", "2.2.1", "2.3.2", "2.4.1", "2.6.0", "2.9.2"]
# pins.gymnasium = ["0.28.1", "0.29.1", "1.0.0", "1.4.0"]
# pins.numpy = ["1.26.4", "2.4.6"]
# ///
from io import BytesIO

from stable_baselines3 import PPO

from pinproof_cell import assert_equal

agent = PPO("MlpPolicy", "CartPole-v1", n_steps=32, batch_size=32, n_epochs=1, seed=0, device="cpu").learn(32)
file = BytesIO()
agent.save(file)
file.seek(0)
loaded = PPO.load(file, device="cpu")
assert_equal(loaded.policy.state_dict(), agent.policy.state_dict(), "loaded weights")
