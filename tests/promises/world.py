"""The releases and the project that the files in stored/ were made from."""

import io
import shutil
import zipfile
from importlib import metadata
from pathlib import Path

from support.index import repack

STORED = Path(__file__).parent / "stored"
OVERLAY = {"hypothesis": "6.150.0", "pluggy": "1.6.0", "pytest": "9.0.0"}


def copy_project(folder):
    return shutil.copytree(STORED / "project", folder, ignore=shutil.ignore_patterns("__pycache__"))


def publish_locked_releases(index):
    index.publish("engine", "1.0", requires=["helper"])
    index.publish("engine", "2.0+cpu", requires=["helper", "wintools; sys_platform == 'win32'"], date="2024-02-01")
    for version in ("1.0", "1.0.1", "1.1"):
        index.publish("dep", version, requires=["helper"])
    index.publish("dep", "2.0", requires=["helper>=2"])
    for name, version in [("helper", "1.0"), ("helper", "2.0"), ("extra", "1.0"), ("wintools", "1.0")]:
        index.publish(name, version)
    for name, wheel in repack("flit-core").items():
        index.add(name, wheel)
    publish_overlay(index)


def publish_overlay(index):
    """Publish the installed tools under fixed versions, with their other dependencies inside their own wheels.

    A stored lock names exact versions, and must still install after the test environment is upgraded.
    """
    for name, version in OVERLAY.items():
        wheels, files = repack(name), {}
        separate = sorted(wheels.keys() & OVERLAY.keys() - {name})
        for bundled in wheels.keys() - separate:
            with zipfile.ZipFile(io.BytesIO(wheels[bundled].data)) as archive:
                files |= {path: archive.read(path) for path in archive.namelist() if ".dist-info/" not in path}
        entry_points = metadata.distribution(name).read_text("entry_points.txt")
        index.publish(name, version, files=files, requires=separate, entry_points=entry_points)
