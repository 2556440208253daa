"""Train a stable-baselines3 agent, save it, load it and train on, as if it had never stopped."""

import numpy as np
import pytest
import reference
import workflow
from hypothesis import example, given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO
from workflow import ROLLOUT

from pinproof_cell import Mismatch, assert_close, assert_equal, reads, require, writes

seeds = st.integers(0, 2**31 - 1)
step_counts = st.integers(1, 3).map(lambda rollouts: rollouts * ROLLOUT)
# Each example builds and trains two agents, so these properties get fewer examples.
with_training = settings(max_examples=settings().max_examples // 4)


def check_resumed(agent, first, second, epsilon):
    initial = [workflow.weights(optimizer) for optimizer in workflow.optimizers(agent)]
    before = workflow.learn(agent, first)
    agent = workflow.saved_and_loaded(agent)
    after = workflow.learn(agent, second)

    total = first + second
    assert_equal(agent.num_timesteps, total, "steps trained")
    rates = [
        reference.learning_rate(reference.remaining(step, first, total)) for step in range(ROLLOUT, total + 1, ROLLOUT)
    ]
    for optimizer, start, early, late in zip(workflow.optimizers(agent), initial, before, after):
        assert_equal(len(early + late), len(rates), "updates")
        assert_close(
            workflow.weights(optimizer), reference.adam(start, early + late, rates, epsilon), "weights", atol=1e-6
        )


@pytest.mark.parametrize("algorithm", ["PPO", "DQN", "SAC"])
@with_training
@given(seed=seeds, first=step_counts, second=step_counts)
def test_training_goes_on(algorithm, seed, first, second):
    agent = workflow.new_agent(algorithm, seed, learning_rate=reference.learning_rate)

    check_resumed(agent, first, second, epsilon=1e-5 if algorithm == "PPO" else 1e-8)


def test_schedule_that_returns_numpy_numbers():
    agent = workflow.new_agent("PPO", learning_rate=lambda remaining: np.float64(reference.learning_rate(remaining)))

    check_resumed(agent, ROLLOUT, ROLLOUT, epsilon=1e-5)


@with_training
@given(step_counts, step_counts, st.floats(0, 0.5), st.floats(0.1, 1))
def test_exploration_goes_on(first, second, final, fraction):
    agent = workflow.new_agent("DQN", exploration_final_eps=final, exploration_fraction=fraction).learn(first)
    agent, rates = workflow.saved_and_loaded(agent), []

    # The callback runs before a step's update of the rate, so it sees the rate that chose the step's action.
    agent.learn(second, lambda *_: rates.append(agent.exploration_rate) is None, reset_num_timesteps=False)

    remaining = [reference.remaining(step, first, first + second) for step in range(first, first + second)]
    assert_close(rates, [reference.exploration_rate(each, final, fraction) for each in remaining], "exploration rates")


BUFFERS = {
    "plain": {},
    "n_step": {"n_steps": 3},
    "memory_saving": {"optimize_memory_usage": True, "replay_buffer_kwargs": {"handle_timeout_termination": False}},
}


@pytest.mark.parametrize("buffer", BUFFERS)
@with_training
@given(first=step_counts, second=step_counts)
@example(first=ROLLOUT, second=ROLLOUT)
def test_replay_buffer_goes_on(buffer, first, second):
    if buffer == "n_step":
        require("stable-baselines3>=2.7", "earlier releases have no n-step returns")
    agent = workflow.saved_and_loaded(workflow.new_agent("DQN", **BUFFERS[buffer]).learn(first))
    agent.learn(second, reset_num_timesteps=False)

    batch = agent.replay_buffer.sample(1000)

    drawn = set(zip(batch.observations.flatten().tolist(), batch.next_observations.flatten().tolist()))
    horizon = BUFFERS[buffer].get("n_steps", 1)
    across = {(before, after) for before, after in drawn if first - horizon <= before < first and after >= 100}
    valid = {pair for pair in reference.successors([first, second], horizon) if pair[0] not in dict(across)}
    assert_equal(sorted(drawn - across), sorted(valid), "transitions")
    if across:
        raise Mismatch(f"transitions lead from the saved episode into the one after loading\n{sorted(across)}")


@writes
def test_save(files):
    workflow.new_agent("PPO", learning_rate=0.01).learn(ROLLOUT).save(files / "agent.zip")


@reads(test_save)
def test_resume_elsewhere(files):
    agent = PPO.load(files / "agent.zip", workflow.Counting("PPO", 1), device="cpu")

    agent.learn(ROLLOUT, reset_num_timesteps=False)

    optimizer = agent.policy.optimizer
    assert_equal(agent.num_timesteps, 2 * ROLLOUT, "steps trained")
    assert_equal({int(state["step"]) for state in optimizer.state.values()}, {2}, "updates")
    assert_equal([optimizer.param_groups[0]["lr"], agent.clip_range(0.5)], [0.01, 0.2], "learning rate and clip range")
