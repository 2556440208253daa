"""What `python -m venv` puts into an environment. Releases of Python 3.11's time import setuptools unasked."""

from collections.abc import Collection

from pinproof.base.files import digest
from pinproof.install.record import PackageSpec
from pinproof.system.machine import Interpreter
from pinproof.wheels.wheel_cache import LocalPackage


def packages(python: Interpreter, names: Collection[str]) -> list[PackageSpec]:
    """These come from the Python's own wheels, so no index is asked and no lock lists them."""
    found = []
    for wheel in python.bundled:
        name, version, *_ = wheel.name.split("-")
        if name in names:
            # A system update may patch a wheel and keep its name.
            content = digest(wheel, (status := wheel.stat()).st_size, status.st_mtime_ns)
            found.append(PackageSpec(name, version, python, LocalPackage(name, version, "", wheel, content, ())))
    return found
