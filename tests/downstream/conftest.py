import pytest

from support.downstream import RELEASED, World


@pytest.fixture
def world(user, index, tmp_path):
    """The user maintains `lib`, whose last release is 1.0. They stand in its checkout, which says 2.0."""
    index.publish("lib", "1.0", RELEASED)
    return World(user, index, tmp_path)
