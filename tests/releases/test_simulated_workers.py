"""A project's own pytest-xdist workers would see the plain CPU."""

import pytest

pytestmark = pytest.mark.releases


def test_a_simulated_cell_runs_every_check_on_the_simulated_device(user):
    code = "import torch\ndef test_it(): assert torch.ones(1, device='cuda').is_cuda"
    user.script("test_it.py", code, "pytest-xdist")
    user.write("pytest.ini", "[pytest]\naddopts = -n 1")
    ran = user.run("test_it.py", "--pin", "torch==2.1.0", "--python", "3.11", "--device", "simulated")
    assert ran.checks == {"test_it": "pass"}, ran.only
