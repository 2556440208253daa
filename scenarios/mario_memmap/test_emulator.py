"""The tutorial from end to end: play the real game, cache, recall, and take a Q-learning step."""

from pinproof_cell import assert_close, assert_equal, profile, require, seed

require("gym-super-mario-bros", "only a cell with the emulator plays the game")

import adapter
import emulator
import numpy as np
import reference
import torch
from emulator import DEPTH, SIZE, SKIP
from judge import assert_on_disk, assert_recalled
from torch import nn
from torchrl.data import LazyMemmapStorage, TensorDictReplayBuffer

BATCH_SIZE = 32
DISCOUNT = 0.9
LEARNING_RATE = 2.5e-4


def play_one_life(game, rng, limit):
    steps = []
    state, _ = game.reset()
    while len(steps) < limit and not (steps and steps[-1]["done"]):
        # Mario mostly runs, so that he soon meets an enemy and the memory holds the end of a life.
        action = int(rng.random() < 0.1)
        next_state, reward, terminated, truncated, _ = game.step(action)
        steps.append(
            {
                "state": np.asarray(state),
                "next_state": np.asarray(next_state),
                "action": np.array([action]),
                "reward": np.array([reward], dtype=np.float32),
                "done": np.array([terminated or truncated]),
            }
        )
        state = next_state
    return steps


def assert_preprocessed(steps, recorder):
    played = reference.stack(steps)
    states = np.stack(reference.states_of(recorder.screens, SKIP, SIZE, DEPTH))
    # torchvision rounds the weight of red to 0.2989.
    assert_close(played["state"], states[:-1], "preprocessed states", atol=2e-4)
    assert_close(played["next_state"], states[1:], "preprocessed next states", atol=2e-4)
    rewards = [[sum(recorder.rewards[start : start + SKIP])] for start in range(0, len(recorder.rewards), SKIP)]
    assert_equal(played["reward"], rewards, "rewards of the skipped screens")


def q_network():
    """The network of Mnih et al. (2015)."""
    layers = []
    for inputs, outputs, kernel, stride in [(DEPTH, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)]:
        layers += [nn.Conv2d(inputs, outputs, kernel, stride), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, 2))


def learn(online, target, batch):
    action, reward, done = batch["action"], batch["reward"], batch["done"]
    with torch.no_grad():
        best = online(batch["next_state"]).argmax(1, keepdim=True)
        goal = reward + DISCOUNT * ~done * target(batch["next_state"]).gather(1, best)
    loss = nn.functional.smooth_l1_loss(online(batch["state"]).gather(1, action), goal)
    loss.backward()
    torch.optim.Adam(online.parameters(), lr=LEARNING_RATE).step()
    return loss.item()


def assert_learns(batch, expected_batch):
    online, target = q_network(), q_network()
    with torch.no_grad():
        state, next_state = torch.tensor(expected_batch["state"]), torch.tensor(expected_batch["next_state"])
        q_values = [online(state).numpy(), online(next_state).numpy(), target(next_state).numpy()]
    loss, gradient = reference.q_learning(expected_batch, *q_values, DISCOUNT)
    bias = online[-1].bias
    # Adam's first step is as long as the learning rate, unless the gradient is as small as its epsilon.
    stepped_bias = bias.detach().numpy() - LEARNING_RATE * gradient / (np.abs(gradient) + 1e-8)

    assert_close(learn(online, target, batch), loss, "Q-learning loss")
    assert_close(bias.grad, gradient, "gradient of the output bias", atol=1e-6)
    assert_close(bias, stepped_bias, "output bias after one step", atol=1e-6)


def test_play_cache_and_learn(tmp_path):
    capacity, count = (100_000, 1000) if profile() == "full" else (48, 64)
    torch.manual_seed(seed())
    rng = np.random.default_rng(seed())
    memory = TensorDictReplayBuffer(storage=LazyMemmapStorage(capacity, scratch_dir=tmp_path))
    ring = reference.RingBuffer(capacity)

    game, recorder = emulator.make_game()
    with game:
        while ring.written < count:
            steps = play_one_life(game, rng, limit=count - ring.written)
            assert_preprocessed(steps, recorder)
            for step in steps:
                memory.add(adapter.to_tensordict(step, batch_size=[]))
                ring.add(step)
    assert_equal(len(memory), len(ring), "length of the memory")
    assert_on_disk(tmp_path, ring)

    batch = memory.sample(BATCH_SIZE)
    assert_recalled(batch, BATCH_SIZE, ring)
    assert_learns(batch, ring.batch(adapter.slots_of(batch)))
