import mine
import pytest


def test_own_package():
    assert mine.NAME == "mine"


def test_known():
    raise NotImplementedError("not yet")


def test_skipped():
    pytest.skip("no data today")
