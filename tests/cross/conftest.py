import pytest

# 2.0 reads both formats and writes the new one, which 1.0 cannot read.
STORE = """
def save(path): path.write_text("{0}:42")
def load(path):
    format, _, number = path.read_text().partition(":")
    if format > "{0}": raise ValueError("unknown format " + format)
    return int(number)
def loss(): return {1}
"""
CHECKS = """
import pinproof_cell, store


@pinproof_cell.writes
def test_save(files):
    assert not list(files.iterdir())
    store.save(files / "agent")
    pinproof_cell.record("loss", store.loss())

@pinproof_cell.reads(test_save)
def test_load(files):
    assert store.load(files / "agent") == 42
    new = (files / "agent").read_text().startswith("v2")
    assert pinproof_cell.writer_installed("Store>=2") == new
    (files / "agent").write_text("spoilt")

@pinproof_cell.reads(test_save)
def test_untouched(files):
    assert (files / "agent").read_text().endswith(":42")
"""


@pytest.fixture
def saved(user, index):
    """A scenario `saved` over two releases of `store`. Returns a function that adds to its manifest."""
    index.publish("store", "1.0", STORE.format("v1", 0.5))
    index.publish("store", "2.0", STORE.format("v2", 0.75))
    user.write("saved/test_saved.py", CHECKS)

    def configure(settings=""):
        manifest = 'inputs = [".."]\nmatrix = [{ pins = { store = ["1.0", "2.0"] } }]\n'
        user.write("saved/scenario.toml", manifest + settings)

    configure()
    return configure
