import os

import engine
import pinproof_cell

OLD = engine.VERSION == "1.0"


@pinproof_cell.writes
def test_save(files):
    assert os.environ["TOKEN"] == "passed"
    (files / "format").write_text(engine.VERSION)


@pinproof_cell.reads(test_save)
def test_load(files):
    if OLD and (files / "format").read_text() != "1.0":
        raise ValueError("cannot read a newer format")


def test_values():
    pinproof_cell.record("loss", 0.5 if OLD else 0.25, rtol=1e-3, atol=1e-4)
    pinproof_cell.record("weights", [1.0, 2.0])


def test_total():
    pinproof_cell.assert_equal([1, 2 if OLD else 3], [1, 2], "totals")
