import pytest

from support.in_process import InProcessUser


@pytest.fixture
def user(user, tmp_path):
    """Someone with no settings for uv or pip but the default index, whatever this machine has."""
    home = tmp_path / "home"
    home.mkdir()
    folders = dict.fromkeys(["XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_HOME"], home)
    user.env |= {**folders, "NETRC": home / "netrc", "PIP_CONFIG_FILE": "/dev/null", "PIP_FIND_LINKS": ""}
    return InProcessUser(user)


@pytest.fixture
def private(index, new_index):
    """A second index with acme, whose namesake on the default index has the same versions and a newer one."""
    private = new_index()
    for version in ("1.0", "2.0"):
        private.publish("acme", version, "SOURCE = 'private'", requires=["lib"], date=f"2024-0{version[0]}-01")
    for version in ("1.0", "2.0", "9.0"):
        index.publish("acme", version, "SOURCE = 'public'")
    index.publish("lib", "1.0", "SOURCE = 'public'")
    return private
