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
