"""Silent faults planted in bc_device must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "bc_device-py3.11-imitation_1.0.1-stable-baselines3_2.2.1-torch_2.1.0-cuda"

ACTIONS_ARE_ONE_STEP_LATE = """
import numpy as np
import adapter

def late(observations, actions, make_trainer=adapter.make_trainer, **options):
    return make_trainer(observations, np.roll(actions, 1, axis=0), **options)

adapter.make_trainer = late
"""

ENTROPY_HAS_THE_WRONG_SIGN = """
import adapter

def flipped(*demonstrations, ent_weight, make_trainer=adapter.make_trainer, **options):
    return make_trainer(*demonstrations, ent_weight=-ent_weight, **options)

adapter.make_trainer = flipped
"""

ONLY_THE_FIRST_MINIBATCH_COUNTS = """
import adapter

def partial(*demonstrations, make_trainer=adapter.make_trainer, **options):
    return make_trainer(*demonstrations, **{**options, "batch_size": options["minibatch_size"]})

adapter.make_trainer = partial
"""

THE_GPU_TAKES_SMALLER_STEPS = """
import adapter

def slower(*demonstrations, make_trainer=adapter.make_trainer, **options):
    if options["device"] != "cpu":
        options["optimizer_kwargs"] = {"lr": 0.99 * options["optimizer_kwargs"]["lr"]}
    return make_trainer(*demonstrations, **options)

adapter.make_trainer = slower
"""

TRAINING_FALLS_BACK_TO_THE_CPU = """
import adapter

def on_cpu(*demonstrations, make_trainer=adapter.make_trainer, **options):
    return make_trainer(*demonstrations, **{**options, "device": "cpu"})

adapter.make_trainer = on_cpu
"""

FAULTS = {
    "actions are one step late": (ACTIONS_ARE_ONE_STEP_LATE, "test_learns_the_expert and discrete"),
    "entropy has the wrong sign": (ENTROPY_HAS_THE_WRONG_SIGN, "test_loss and continuous"),
    "only the first minibatch counts": (ONLY_THE_FIRST_MINIBATCH_COUNTS, "test_gradient and discrete"),
    "the GPU takes smaller steps": (THE_GPU_TAKES_SMALLER_STEPS, "test_trains_to_the_weights"),
    "training falls back to the CPU": (TRAINING_FALLS_BACK_TO_THE_CPU, "test_trains_to_the_weights"),
}


@pytest.mark.parametrize(("fault", "check"), FAULTS.values(), ids=FAULTS)
def test_fault_is_wrong(planted, fault, check):
    result = planted("bc_device", fault, cell=CELL, select=check)

    assert [ran["outcome"] for ran in result["checks"]] == ["wrong"]
    assert result["outcome"] == "wrong"
    assert not result["expected"]
