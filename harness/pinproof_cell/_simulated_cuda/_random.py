"""Gives the device random numbers of its own, which are seeded, saved and drawn apart from the CPU's."""

from __future__ import annotations

import contextlib
import functools
import re
import threading
from collections.abc import Iterator
from typing import Any

import torch

from pinproof_cell._simulated_cuda._patching import always, replace, standing_in_for
from pinproof_cell._simulated_cuda._tags import CPU, CUDA, means_device, on_device

_CpuGenerator = torch.Generator
_NUMBERS_SKIPPED = 4099
# A real GPU's state is a seed and an offset, of 8 bytes each.
_REAL_STATE_BYTES = 16
# These functions are written in Python, so no operator of the same name says that they draw random numbers.
_DRAWS_IN_PYTHON = re.compile(r"dropout|gumbel|attention|fractional_max_pool|lowrank|^kaiming_")
_swapping = threading.RLock()


class Generator(_CpuGenerator, metaclass=standing_in_for(_CpuGenerator)):  # type: ignore[misc, valid-type, metaclass]
    """Replaces `torch.Generator`. A generator for the simulated device is a CPU generator underneath."""

    device = CUDA

    def __new__(cls, device: Any = "cpu") -> Any:
        return _CpuGenerator.__new__(cls, CPU) if means_device(device) else _CpuGenerator(device)

    def manual_seed(self, seed: int) -> Generator:
        super().manual_seed(seed)
        # One seed gives different numbers on a GPU and on the CPU.
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch._C._DisableFuncTorch():
            torch.rand(_NUMBERS_SKIPPED, generator=self, dtype=torch.float32)
        return self

    def set_state(self, new_state: torch.Tensor) -> Generator:
        _require_state_on_cpu(new_state)
        if len(new_state) == _REAL_STATE_BYTES:  # The state comes from a checkpoint that a real GPU wrote.
            return self.manual_seed(int.from_bytes(bytes(new_state[:8].tolist()), "little"))
        super().set_state(new_state)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_generator, (self.get_state(),)


def _restore_generator(state: torch.Tensor) -> Any:
    return Generator(CUDA).set_state(state)


def _require_state_on_cpu(state: Any) -> None:
    if isinstance(state, torch.Tensor) and on_device(state):
        raise TypeError("RNG state must be a torch.ByteTensor, and this one is on cuda:0")


def _set_cpu_state(new_state: torch.Tensor) -> None:
    _require_state_on_cpu(new_state)
    torch.default_generator.set_state(new_state)


# It starts from the CPU's seed, in case `torch.manual_seed` was called before the simulation began.
_DEFAULT = Generator(CUDA).manual_seed(torch.initial_seed())


@functools.cache
def _draws(name: str) -> bool:
    operator = getattr(torch.ops.aten, name, None) if name.isidentifier() and not name.startswith("__") else None
    overloads = operator.overloads() if isinstance(operator, torch._ops.OpOverloadPacket) else ()
    # Some overloads exist only in TorchScript, and asking for their tags fails.
    known = (
        each for each in overloads if torch._C._dispatch_has_kernel(f"aten::{name}.{each}".removesuffix(".default"))
    )
    is_tagged = any(torch.Tag.nondeterministic_seeded in getattr(operator, each).tags for each in known)
    return is_tagged or bool(_DRAWS_IN_PYTHON.search(name))


def of_device(function: Any, kwargs: dict[str, Any]) -> contextlib.AbstractContextManager[None]:
    """Return a context in which this function or operator takes any random numbers from the device's generator."""
    draws = _draws(getattr(function, "__name__", "").partition(".")[0])
    return _swapped() if draws and kwargs.get("generator") is None else contextlib.nullcontext()


@contextlib.contextmanager
def _swapped() -> Iterator[None]:
    """Lend the device's state to the CPU's generator, since functions such as `dropout` take no other."""
    with _swapping:
        _exchange_states()
        try:
            yield
        finally:
            _exchange_states()


def _exchange_states() -> None:
    of_cpu = torch.default_generator.get_state()
    torch.default_generator.set_state(_DEFAULT.get_state())
    _CpuGenerator.set_state(_DEFAULT, of_cpu)


def install() -> None:
    torch.Generator = Generator
    torch.set_rng_state = torch.random.set_rng_state = _set_cpu_state
    # torch's own functions seed, save and restore this generator, once they no longer wait for the driver.
    torch.cuda.default_generators = (_DEFAULT,)
    torch._C._accelerator_getDefaultGenerator = always(_DEFAULT)
    replace("torch.cuda.random", {"_lazy_init": always(None), "_lazy_call": lambda call, **_: call()})
