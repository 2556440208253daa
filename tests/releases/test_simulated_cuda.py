"""A user's own scripts under `--device simulated`, and proof that the table of rules can fail."""

import textwrap

import pytest

from support.user import User

pytestmark = pytest.mark.releases

RULES_CELL = "cuda_rules-py3.11-stable-baselines3_2.2.1-torch_2.1.0-torchrl_0.2.1-cuda"
IMPORTS = "import multiprocessing, threading, torch\n"

# Each script, its outcome, and words from its signature or reason.
SCRIPTS = {
    "trains": (
        """
        device = "cuda" if torch.cuda.is_available() else "cpu"
        model = torch.nn.Linear(2, 1).to(device)
        model(torch.ones(4, 2, device=device)).sum().backward()
        assert str(model.weight.grad.device) == "cuda:0"
        assert model.weight.grad.tolist() == [[4, 4]]
        """,
        "pass",
        "",
    ),
    "forgets_to_move_its_input": (
        "torch.nn.Linear(2, 1).cuda()(torch.ones(4, 2))",
        "fail",
        "wrapper_CUDA_addmm) (in torch.nn.modules.linear.forward)",
    ),
    "spawns_a_child": (
        """
        def child():
            assert torch.ones(1, device="cuda").is_cuda

        if __name__ == "__main__":
            process = multiprocessing.get_context("spawn").Process(target=child)
            process.start()
            process.join()
            assert process.exitcode == 0
        """,
        "pass",
        "",
    ),
    "hides_a_driver_call": (
        """
        try:
            torch.cuda.get_device_properties(0)
        except Exception:
            pass
        """,
        "unsupported",
        "torch.cuda.get_device_properties",
    ),
    "waits_for_a_thread_that_calls_the_driver": (
        """
        done = threading.Event()
        threading.Thread(target=lambda: (torch.cuda.Stream(), done.set())).start()
        done.wait()
        """,
        "unsupported",
        "torch.cuda.Stream",
    ),
    "tests_for_leaks": ("assert torch.cuda.memory_allocated() == 0", "unsupported", "memory statistics"),
    "compiles": ("torch.compile(torch.sin)(torch.ones(1, device='cuda'))", "unsupported", "torch.compile"),
}


@pytest.fixture(scope="module", params=["2.1.0", "2.16.0"])
def results(request, tmp_path_factory):
    user = User(tmp_path_factory.mktemp("scripts"))
    for name, (source, _, _) in SCRIPTS.items():
        user.script(f"{name}.py", IMPORTS + textwrap.dedent(source), "torch", settings='preload = ["torch"]')
    options = ["--pin", f"torch=={request.param}", "--python", "3.11", "--device", "simulated", "--timeout", "120"]
    ran = user.run(*(f"{name}.py" for name in SCRIPTS), *options)
    assert ran.code == 1, ran.stderr
    return dict(zip(SCRIPTS, ran.results, strict=True))


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(results, name):
    _, outcome, words = SCRIPTS[name]
    result = results[name]

    assert (result["device"], result["outcome"]) == ("simulated", outcome)
    assert words in (result["signature"] or result["reason"] or "")


def test_the_table_catches_a_device_that_breaks_the_rules(planted):
    fault = textwrap.dedent(
        """
        import torch

        torch.Tensor.gather = lambda self, dim, index: torch.gather(self, dim, index.to(self.device))
        torch.Tensor.new_zeros = lambda self, size: torch.zeros(size)
        torch.maximum = lambda first, second: torch.minimum(first, second) if first.is_cuda else first.clamp(second)
        """
    )
    result = planted("cuda_rules", fault, cell=RULES_CELL, select="gather or new_zeros or maximum")

    assert {check["name"].partition("::")[2]: check["outcome"] for check in result["checks"]} == {
        "test_rule[x.new_zeros(2)]": "wrong",
        "test_rule[torch.maximum(x, one_cpu)]": "wrong",
        "test_rule[row.gather(0, index)]": "pass",
        "test_rule[row.gather(0, index_cpu)]": "wrong",
    }
