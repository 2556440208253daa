"""The device has a random generator of its own, beside the CPU's."""

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from pinproof_cell import assert_close, assert_equal, device, require_cuda

require_cuda()

DRAWS = {
    "factory": lambda: torch.randn(64, device=device()),
    "like": lambda: torch.rand_like(torch.empty(64, device=device())),
    "in_place": lambda: torch.empty(64, device=device()).normal_(),
    "multinomial": lambda: torch.ones(64, device=device()).multinomial(64),
    "dropout": lambda: nn.functional.dropout(torch.ones(64, device=device())),
    "initializer": lambda: nn.init.kaiming_uniform_(torch.empty(8, 8, device=device())),
    "distribution": lambda: torch.distributions.Beta(torch.ones(64, device=device()), 2.0).sample(),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_the_devices_seed_decides_its_numbers_and_leaves_the_cpu_alone(draw):
    of_cpu = torch.get_rng_state()
    torch.cuda.manual_seed(1)
    first, second = draw(), draw()
    assert_equal(torch.get_rng_state(), of_cpu, "the CPU's state")
    assert_equal(torch.equal(first, second), False, "whether two draws are the same")
    torch.cuda.manual_seed_all(1)
    torch.rand(5)
    assert_equal(draw(), first, "the draw after the same seed")


def test_the_common_seed_gives_each_device_numbers_of_its_own():
    torch.manual_seed(3)
    on_gpu, on_cpu = torch.rand(8, device=device()), torch.rand(8)
    assert_equal(torch.cuda.initial_seed(), 3, "the device's seed")
    assert_equal(torch.equal(on_gpu.cpu(), on_cpu), False, "whether both drew the same")
    generator = torch.Generator(device()).manual_seed(3)
    assert_equal(torch.rand(8, device=device(), generator=generator), on_gpu, "a new generator's numbers")


def test_a_state_is_restored_from_the_cpu_only():
    state = torch.cuda.get_rng_state()
    expected = torch.rand(8, device=device())
    torch.cuda.set_rng_state(state)
    assert_equal(torch.rand(8, device=device()), expected, "the draw after restoring")
    # This is what `torch.load(file, map_location="cuda")` makes of a saved state.
    for module in (torch, torch.cuda):
        with pytest.raises(TypeError, match="RNG state must be a"):
            module.set_rng_state(module.get_rng_state().to(device()))


@pytest.mark.parametrize("use_reentrant", [True, False])
def test_a_checkpoint_draws_the_same_numbers_again(use_reentrant):
    def noisy(values):
        return nn.functional.dropout(values) * torch.rand(64, device=values.device)

    ones = torch.ones(64, device=device(), requires_grad=True)
    factors = checkpoint(noisy, ones, use_reentrant=use_reentrant)
    factors.sum().backward()
    assert_close(ones.grad, factors, "the gradient")
