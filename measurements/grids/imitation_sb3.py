# /// script
# dependencies = ["torch", "imitation", "stable-baselines3", "gymnasium", "numpy", "datasets>=3"]
# [tool.pinproof]
# title = "Collect demonstrations with imitation, and clone them"
# preload = ["torch", "torch._dynamo"]
# inputs = ["imitation_sb3.py"]
#
# [[tool.pinproof.matrix]]
# pins = { torch = "2.7.1", imitation = ">=1", stable-baselines3 = ["2.2.1", "2.3.2", "2.4.1", "2.9.2"] }
# ///
import numpy as np
from imitation.algorithms import bc
from imitation.data import rollout, wrappers
from imitation.util import logger, util

from pinproof_cell import assert_equal

rng = np.random.default_rng(0)
env = util.make_vec_env("CartPole-v1", rng=rng, n_envs=2, post_wrappers=[lambda e, _: wrappers.RolloutInfoWrapper(e)])
episodes = rollout.rollout(None, env, rollout.make_sample_until(min_timesteps=64), rng=rng)
steps = rollout.flatten_trajectories(episodes)
trainer = bc.BC(
    observation_space=env.observation_space,
    action_space=env.action_space,
    demonstrations=steps,
    rng=rng,
    device="cpu",
    custom_logger=logger.configure(format_strs=[]),
)
trainer.train(n_batches=2, progress_bar=False)
assert_equal(trainer.policy.predict(steps.obs)[0].shape, steps.acts.shape, "shape of the actions")
