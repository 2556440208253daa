"""What any GPU answers about itself, its memory, its streams and its events. The figures themselves differ."""

import gc

import pytest
import torch

from pinproof_cell import assert_equal, device, require_cuda

require_cuda()

MIB = 2**20


def test_the_answers_agree_with_one_another():
    properties = torch.cuda.get_device_properties(0)
    assert_equal(torch.cuda.get_device_capability(), (properties.major, properties.minor), "capability")
    assert_equal(torch.cuda.get_device_name(device()), properties.name, "name")
    free, total = torch.cuda.mem_get_info()
    assert_equal(0 < free <= total, True, "whether free memory is part of the total")
    assert_equal("Allocated memory" in torch.cuda.memory_summary(), True, "whether there is a summary")


def test_memory_figures_follow_the_tensors():
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    kept = [torch.empty(MIB // 4, device=device()), torch.empty(1, device=device()), torch.empty(MIB)]
    kept.append(kept[0][1:])
    assert_equal(torch.cuda.memory_allocated() - before, MIB + 512, "bytes of two tensors and a view")
    kept.clear()
    assert_equal(torch.cuda.memory_allocated(), before, "bytes after they are freed")
    torch.empty(4 * MIB, device=device())
    assert_equal(torch.cuda.max_memory_allocated() >= before + 16 * MIB, True, "whether the peak saw a temporary")
    torch.cuda.reset_peak_memory_stats()
    assert_equal(torch.cuda.max_memory_allocated(), before, "the peak after a reset")


def test_a_side_stream_loads_a_batch():
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        assert_equal(torch.cuda.current_stream() == side, True, "whether the side stream is current")
        batch = torch.ones(3).pin_memory().to(device(), non_blocking=True)
    current = torch.cuda.current_stream()
    assert_equal([current == side, current == torch.cuda.default_stream()], [False, True], "the stream afterwards")
    current.wait_stream(side)
    batch.record_stream(current)
    assert_equal((batch * 2).tolist(), [2.0, 2.0, 2.0], "the batch")


def test_only_recorded_timing_events_give_a_time():
    start, end, unrecorded = (torch.cuda.Event(enable_timing=True) for _ in range(3))
    start.record()
    torch.ones(64, 64, device=device()).sum()
    end.record()
    untimed = torch.cuda.current_stream().record_event()
    torch.cuda.synchronize()
    assert_equal(start.elapsed_time(end) > 0, True, "whether time passed")
    for other in (unrecorded, untimed):
        with pytest.raises((RuntimeError, ValueError)):
            start.elapsed_time(other)
