import pytest

import engine
import pinproof_cell

OLD = engine.VERSION == "1.0"


@pinproof_cell.writes
def test_save(files):
    (files / "format").write_text(engine.VERSION)
    pinproof_cell.record("reward", 1.0 if OLD else 2.0)


@pinproof_cell.reads(test_save)
def test_load(files):
    if OLD and pinproof_cell.writer_installed("engine>=2"):
        raise ValueError("cannot read a newer format") from KeyError("format")


@pytest.mark.parametrize("size", ["one", "many"])
def test_batch(size):
    pinproof_cell.assert_equal([] if OLD and size == "one" else [1], [1], "batch")
