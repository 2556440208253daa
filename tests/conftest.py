import shutil

import pytest

from support.index import Index, repack
from support.user import User


@pytest.fixture(scope="session")
def overlay():
    return repack("pytest", "hypothesis")


@pytest.fixture(scope="session")
def _server():
    server = Index()
    yield server
    server.close()


@pytest.fixture
def index(_server, overlay):
    """A healthy loopback index that holds only pytest, hypothesis and what they need."""
    _server.reset()
    for name, wheel in overlay.items():
        _server.add(name, wheel)
    return _server


@pytest.fixture(scope="session")
def _shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def cache(_shared_cache, overlay):
    """Empty but for the installed overlay and compiled bytecode, which would cost each test seconds."""
    kept = tuple(f"{name}-" for name in overlay)
    for path in _shared_cache.glob("*/*"):
        if path.parent.name != "bytecode" and not path.name.startswith(kept):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return _shared_cache


@pytest.fixture
def user(tmp_path, index, cache):
    """Someone in an empty folder whose index is the loopback one."""
    return User(tmp_path / "work", PINPROOF_CACHE_DIR=cache, UV_DEFAULT_INDEX=index.url)
