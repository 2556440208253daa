"""Libraries that work on a real GPU must work here, and keep their data on the device."""

import io

import numpy
import pytest
import torch

from pinproof_cell import assert_equal, device, require_cuda

require_cuda()


@pytest.mark.parametrize("environment", ["CartPole-v1", "Pendulum-v1"])
def test_ppo_learns_saves_and_loads(environment):
    from stable_baselines3 import PPO

    # No device is named: stable-baselines3 takes the GPU if it finds one.
    model = PPO("MlpPolicy", environment, n_steps=32, batch_size=16, n_epochs=2, seed=0)
    before = model.policy.parameters_to_vector()
    model.learn(64)
    after = model.policy.parameters_to_vector()
    assert_equal(bool((before != after).any()), True, "whether the weights moved")

    file = io.BytesIO()
    model.save(file)
    loaded = PPO.load(io.BytesIO(file.getvalue()), env=model.get_env())
    assert_equal(loaded.policy.parameters_to_vector(), after, "loaded weights")
    loaded.learn(32)
    for agent in (model, loaded):
        places = {str(weights.device) for weights in agent.policy.parameters()}
        assert_equal(sorted(places), [device()], "devices of the weights")


@pytest.mark.parametrize("prefetch", [None, 2])
def test_a_replay_buffer_stays_on_the_device(prefetch):
    from tensordict import TensorDict
    from torchrl.data import LazyTensorStorage, TensorDictReplayBuffer

    frames = numpy.arange(60, dtype=numpy.float32).reshape(20, 3)
    steps = TensorDict({"step": torch.arange(20), "next": {"frame": torch.tensor(frames)}}, batch_size=[20])
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(16, device=device()), batch_size=8, prefetch=prefetch)
    buffer.extend(steps[:10].to(device()))
    buffer.extend(steps[10:].to(device()))

    batch = torch.cat([buffer.sample() for _ in range(3)], 0)
    step, frame = batch["step"], batch["next", "frame"]
    assert_equal([str(step.device), str(frame.device)], [device(), device()], "devices of the sample")
    assert_equal(frame, frames[step.tolist()], "sampled frames")
    assert_equal(int(step.min()) >= 4, True, "whether the oldest steps were overwritten")
