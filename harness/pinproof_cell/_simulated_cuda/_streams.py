"""Streams and events for a device that finishes all work at once, so that nothing ever has to wait."""

from __future__ import annotations

import itertools
import threading
import time
from typing import Any

import torch

from pinproof_cell._simulated_cuda import _driver, _usage
from pinproof_cell._simulated_cuda._patching import always, replace, standing_in_for
from pinproof_cell._simulated_cuda._tags import CUDA, means_device, require_device

_CUDA_DEVICE_TYPE = 1  # This is c10::DeviceType::CUDA.
_stream_ids = itertools.count(1)
_in_this_thread = threading.local()


# The base is torch's own class, because `Tensor.record_stream` accepts no other.
class Stream(torch._C.Stream):  # type: ignore[misc]
    priority = 0

    def __new__(cls, device: Any = None, priority: int = 0, stream_id: int | None = None, **_: Any) -> Any:
        require_device(device)
        if stream_id is None:
            _usage.placeholder("streams")
            stream_id = next(_stream_ids)
        stream = super().__new__(cls, stream_id=stream_id, device_index=0, device_type=_CUDA_DEVICE_TYPE)
        stream.priority, stream._outer = priority, []
        return stream

    synchronize = wait_event = wait_stream = always(None)
    query = always(True)
    is_capturing = always(False)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def __enter__(self) -> Stream:
        self._outer.append(_current_stream())
        _set_stream(self)
        return self

    def __exit__(self, *error: object) -> None:
        _set_stream(self._outer.pop())

    # Code that asks for the driver's handle goes on to launch a kernel of its own.
    cuda_stream = native_handle = property(_driver.refusal("a kernel on a raw stream"))


class Event:
    device = CUDA

    def __init__(self, enable_timing: bool = False, *flags: bool, **named_flags: bool) -> None:
        self._is_timed = enable_timing
        self._recorded_at: float | None = None

    synchronize = wait = always(None)
    query = always(True)
    ipc_handle = _driver.refusal("the sharing of an event with another process")

    def record(self, stream: Stream | None = None) -> None:
        self._recorded_at = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        """Return the milliseconds that the CPU took between the two events."""
        if not (self._is_timed and end_event._is_timed):
            raise RuntimeError("Both events must be created with argument 'enable_timing=True'.")
        if self._recorded_at is None or end_event._recorded_at is None:
            raise RuntimeError("Both events must be recorded before calculating elapsed time.")
        _usage.placeholder("event times")
        return 1000 * (end_event._recorded_at - self._recorded_at)


_DEFAULT_STREAM = Stream(stream_id=0)


def _current_stream(device: Any = None) -> Any:
    require_device(device)
    return getattr(_in_this_thread, "stream", _DEFAULT_STREAM)


def _set_stream(stream: Stream | None) -> None:
    if stream is not None:
        _in_this_thread.stream = stream


def _for_any_device(real: Any, simulated: type) -> Any:
    """Wrap `torch.Stream` or `torch.Event`, which are for the GPU unless they are given another device."""

    def new(cls: type, device: Any = None, *args: Any, **kwargs: Any) -> Any:
        if device is None or means_device(device):
            return simulated(**kwargs)
        return real(device, *args, **kwargs)

    return standing_in_for(real, simulated)(real.__name__, (real,), {"__new__": new, "__module__": "torch"})


def install() -> None:
    current = {"current_stream": _current_stream, "set_stream": _set_stream}
    replace("torch.cuda", {**current, "default_stream": always(_DEFAULT_STREAM), "Stream": Stream, "Event": Event})
    replace("torch.accelerator", current)
    for simulated in (Stream, Event):
        if real := vars(torch).get(simulated.__name__):
            setattr(torch, simulated.__name__, _for_any_device(real, simulated))
