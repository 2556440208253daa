"""Runs ordinary torch code on the device. No call may be refused, and no result may be on the wrong device."""

import io

import numpy
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

from pinproof_cell import assert_close, assert_equal, device, require_cuda

require_cuda()


def devices(tensors):
    return sorted({str(tensor.device) for tensor in tensors})


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(5, 4)
        self.norm = nn.BatchNorm1d(3)
        self.memory = nn.LSTM(4, 4, batch_first=True)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.head = nn.LazyLinear(1)

    def forward(self, tokens):
        hidden, _ = self.memory(self.norm(self.words(tokens)))
        hidden, _ = self.attention(hidden, hidden, hidden, key_padding_mask=tokens == 4)
        return checkpoint(torch.tanh, self.head(hidden), use_reentrant=False)


@pytest.mark.parametrize("optimizer_class", [torch.optim.SGD, torch.optim.Adam, torch.optim.RMSprop])
def test_a_model_trains(optimizer_class):
    torch.manual_seed(0)
    model = Model().to(device())
    batches = DataLoader(torch.arange(24).reshape(8, 3) % 5, batch_size=4, pin_memory=True)
    model(next(iter(batches)).to(device()))
    optimizer = optimizer_class(model.parameters(), lr=0.01)
    for tokens in batches:
        optimizer.zero_grad()
        model(tokens.to(device(), non_blocking=True)).square().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    gradients = [parameter.grad for parameter in model.parameters()]
    assert_equal(devices([*model.state_dict().values(), *gradients]), [device()], "devices after training")
    model.cpu()
    gradients = [parameter.grad for parameter in model.parameters()]
    assert_equal(devices([*model.state_dict().values(), *gradients]), ["cpu"], "devices after moving back")


def test_moving_copies():
    array = numpy.zeros(3)
    on_gpu = torch.as_tensor(array, device=device())
    array += 1
    on_gpu.cpu().add_(1)
    assert_equal(on_gpu, numpy.zeros(3), "the device's copy")


def test_a_gradient_is_where_its_tensor_is():
    on_cpu = torch.ones(3, requires_grad=True)
    on_gpu = torch.ones(3, device=device(), requires_grad=True)
    hooked = []
    on_gpu.register_hook(lambda gradient: hooked.append(gradient * torch.ones(3, device=device())))
    loss = (on_cpu.to(device()) + on_gpu).cpu().sum()
    gradients = torch.autograd.grad(loss, [on_cpu, on_gpu], retain_graph=True)
    loss.backward()
    found = [str(tensor.device) for tensor in (*gradients, on_cpu.grad, on_gpu.grad, hooked[0])]
    assert_equal(found, ["cpu", device(), "cpu", device(), device()], "devices of the gradients")


def test_a_checkpoint_remembers_its_devices():
    file = io.BytesIO()
    torch.save([torch.ones(2), torch.arange(2.0, device=device())], file)
    expected = {None: ["cpu", device()], "cpu": ["cpu", "cpu"], device(): [device(), device()]}
    for location, places in expected.items():
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=location)
        assert_equal([str(tensor.device) for tensor in loaded], places, "devices after loading")
        assert_close(loaded, [[1.0, 1.0], [0.0, 1.0]], "values after loading")


def test_a_default_device_applies_to_new_tensors():
    with torch.device(device()):
        made = [nn.Linear(2, 2).weight, torch.tensor([1.0]), torch.ones(1, device="cpu")]
    assert_equal([str(tensor.device) for tensor in made], [device(), device(), "cpu"], "devices")


def test_a_tensor_says_where_it_is():
    tensor = torch.ones(1, device="cuda")
    said = [repr(tensor), tensor.is_cuda, tensor.is_cpu, tensor.get_device(), tensor.type()]
    assert_equal(said, ["tensor([1.], device='cuda:0')", True, False, 0, "torch.cuda.FloatTensor"], "answers")


def test_a_legacy_type_matches_the_device_and_the_dtype():
    kinds = [torch.cuda.FloatTensor, torch.cuda.LongTensor, torch.FloatTensor, torch.LongTensor]
    tensors = [torch.tensor([value], device=where) for where in (device(), "cpu") for value in (1.0, 1)]
    matches = [[isinstance(tensor, kind) for kind in kinds] for tensor in tensors]
    assert_equal(matches, numpy.eye(4, dtype=bool), "which tensor is of which type")


@pytest.mark.parametrize("options", [{}, {"foreach": False}, {"fused": True}], ids=["foreach", "single", "fused"])
def test_a_scaler_steps_an_optimizer_and_skips_an_overflow(options):
    weights = nn.Parameter(torch.zeros(2, device=device()))
    optimizer = torch.optim.AdamW([weights], lr=0.5, weight_decay=0, **options)
    scaler = torch.cuda.amp.GradScaler(init_scale=8.0, growth_interval=2)
    scales = []
    for slope in (1.0, float("inf"), 1.0, 1.0):
        optimizer.zero_grad()
        scaler.scale((weights * slope).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
    assert_equal(scales, [8.0, 4.0, 4.0, 8.0], "scales")
    # With a constant gradient, each step of Adam is as long as the learning rate.
    assert_close(weights, [-1.5, -1.5], "weights after three steps", rtol=1e-4)


def test_gradients_on_both_devices_are_clipped_together():
    parameters = [nn.Parameter(torch.zeros(1, device=where)) for where in (device(), "cpu")]
    for parameter, slope in zip(parameters, (3.0, 4.0)):
        parameter.grad = torch.full_like(parameter, slope)
    nn.utils.clip_grad_norm_(parameters, 1.0)
    assert_close([parameter.grad for parameter in parameters], [[0.6], [0.8]], "clipped gradients", rtol=1e-4)


def test_data_parallel_moves_its_input():
    model = nn.DataParallel(nn.Linear(2, 1), device_ids=[0])
    batch = torch.ones(4, 2, requires_grad=True)
    output = model(batch)
    output.sum().backward()
    assert_equal([str(output.device), str(batch.grad.device)], [device(), "cpu"], "devices of output and gradient")
