"""Uses the locking tools as a person would, and gives `bump` something to do with their files."""

import os
import subprocess
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

from pinproof.project.pins.markers import for_python
from pinproof.project.pins.reader import read_pins

# What `publish_releases` lets bump verify as of this date. A tool that locks by itself would take a later `new`.
AS_OF = ("--as-of", "2025-01-01")
VERIFIED = {"lib": "2.0", "new": "2.0", "fine": "2.0"}
PLATFORMS = [
    for_python(python) | {"sys_platform": platform, "platform_system": system, "os_name": kind}
    for python, platform, system, kind in (
        ("3.12", "linux", "Linux", "posix"),
        ("3.10", "linux", "Linux", "posix"),
        ("3.12", "darwin", "Darwin", "posix"),
        ("3.12", "win32", "Windows", "nt"),
    )
]


def publish_releases(index):
    """lib 2.0 exchanges its dependency, and 3.0 is broken. The newest `new` came out long after lib 2.0."""
    index.publish("lib", "1.0", requires=["old"])
    index.publish("lib", "2.0", "import new", requires=["new"], date="2024-02-01")
    index.publish("lib", "3.0", "raise ValueError('the bug')", requires=["new"], date="2024-03-01")
    index.publish("old", "1.0")
    index.publish("new", "2.0")
    index.publish("new", "3.0", date="2025-06-01")
    index.publish("fine", "1.0")
    index.publish("fine", "2.0", date="2024-02-01")


def with_own_uv(user, folder):
    """Give the user a uv with a cache of its own, since indexes of different tests share an address."""
    path = os.pathsep.join([str(Path(find_uv_bin()).parent), os.environ["PATH"]])
    user.env |= {"UV_CACHE_DIR": folder / "uv-cache", "PATH": path, "XDG_CONFIG_HOME": folder / "settings"}
    return user


def shell(user, line):
    env = {**os.environ, **{name: str(value) for name, value in user.env.items()}}
    done = subprocess.run(line, shell=True, cwd=user.folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pins_of(user, name):
    return read_pins(str(user.folder / name), for_python()).exact


def snapshot(user):
    """Every file in the user's folder, other than reports."""
    found = (path for path in user.folder.rglob("*") if path.is_file())
    return {str(path.relative_to(user.folder)): path.read_bytes() for path in found if "reports" not in path.parts}


def installed(file):
    """The versions that a file asks for, without its constraints."""
    wanted = {entry.name for entry in file.entries if entry.wanted}
    return {name: version for name, version in file.versions.items() if name in wanted}


def exported(text, markers):
    """The pins in a tool's export that hold on a platform. pinproof's own reader has no part in this."""
    lines = (line.removesuffix("\\") for line in text.splitlines() if line[:1].isalpha())
    pins = (each for each in map(Requirement, lines) if not each.marker or each.marker.evaluate(markers))
    return {each.name: str(each.specifier).removeprefix("==") for each in pins if not each.url}
