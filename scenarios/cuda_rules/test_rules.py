"""Checks the cell's CUDA device, real or simulated, against the table in reference.py."""

import copy
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import torch
from reference import REFUSED, RULES
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from pinproof_cell import assert_close, assert_equal, device, require_cuda

require_cuda()

ABOUT_DEVICES = re.compile(r"device|cuda", re.IGNORECASE)


class Subclass(torch.Tensor):
    pass


def put(tensor, index, value):
    tensor[index] = value
    return tensor


def evaluate(expression, gpu):
    values = {
        "x": [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]],
        "row": [0.5, 1.5, 2.5],
        "one": 2.0,
        "index": [2, 0, 1],
        "mask": [True, False, True],
    }
    names = {
        **{name: torch.tensor(value, device=gpu) for name, value in values.items()},
        **{f"{name}_cpu": torch.tensor(value) for name, value in values.items()},
        **{item.__name__: item for item in (copy, numpy, pickle, torch, Subclass, put)},
        **{item.__name__: item for item in (pack_padded_sequence, pad_packed_sequence)},
        "F": torch.nn.functional,
        "array": numpy.arange(3.0),
        "gpu": gpu,
        "GpuFloatTensor": torch.FloatTensor if gpu == "cpu" else torch.cuda.FloatTensor,
    }
    return eval(expression, names)


def check(expression):
    # With both sides on the CPU every expression is valid, so only the devices can be a reason to refuse.
    expected = evaluate(expression, "cpu")
    try:
        result = evaluate(expression, device())
    except (RuntimeError, TypeError) as error:
        if RULES[expression] == REFUSED and ABOUT_DEVICES.search(str(error)):
            return
        raise
    assert_equal(str(getattr(result, "device", "accepted")), RULES[expression], f"device of {expression}")
    assert_close(result, expected, f"value of {expression}")


@pytest.mark.parametrize("expression", RULES)
def test_rule(expression):
    check(expression)


def test_the_rules_hold_in_inference_mode():
    with torch.inference_mode():
        for expression in RULES:
            check(expression)


def test_the_rules_hold_in_another_thread():
    with ThreadPoolExecutor(1) as thread:
        list(thread.map(check, RULES))
