"""Silent faults planted in tensordict_ops must come out `wrong`."""

import pytest

pytestmark = pytest.mark.releases

CELL = "tensordict_ops-py3.11-tensordict_0.16.1-torch_2.16.0"

ARRAY_INDICES_ARE_SORTED = """
import torch
from tensordict import TensorDict

def in_order(self, index, get=TensorDict.__getitem__):
    return get(self, tuple(part.sort().values if torch.is_tensor(part) else part for part in index))

patch(TensorDict, "__getitem__", in_order)
"""

PIECES_SHARE_THE_FIRST_ONES_VALUES = """
from tensordict import TensorDict

def repeated(self, size, dim, split=TensorDict.split):
    pieces = split(self, size, dim)
    return [pieces[0] if piece.shape == pieces[0].shape else piece for piece in pieces]

patch(TensorDict, "split", repeated)
"""

ENTRIES_ARE_PAIRED_BY_POSITION = """
from tensordict import TensorDict

def by_position(self, other):
    values = [value for value in other.values(True, True) if value.shape == self.shape]
    return self.sub(other.clone().update(dict(zip(["reward", "value"], values))))

patch(TensorDict, "__sub__", by_position)
"""

FAULTS = {
    "test_index[array-dense]": ARRAY_INDICES_ARE_SORTED,
    "test_split[dense]": PIECES_SHARE_THE_FIRST_ONES_VALUES,
    "test_arithmetic_pairs_entries_by_key": ENTRIES_ARE_PAIRED_BY_POSITION,
}


def test_faults_are_wrong(caught):
    assert caught(CELL, FAULTS) == set(FAULTS)
