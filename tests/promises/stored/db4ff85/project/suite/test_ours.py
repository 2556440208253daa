import careless
import ours


def test_own_package():
    assert ours.NAME == "ours"


def test_empty():
    careless.total([])
