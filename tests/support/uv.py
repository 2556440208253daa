"""Runs the real uv as a user would, in order to make locks and to learn what uv makes of them."""

import os
import subprocess

from uv import find_uv_bin


def run_uv(command, folder, index):
    """The user's own settings are left out, and so is every index but the given one."""
    private = {name: str(folder / ".uv") for name in ("UV_CACHE_DIR", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS")}
    env = {"PATH": os.environ["PATH"], "UV_DEFAULT_INDEX": index.url, "UV_PYTHON_DOWNLOADS": "never", **private}
    done = subprocess.run([find_uv_bin(), *command.split()], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
