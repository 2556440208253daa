"""conda's packages. pinproof installs from indexes, so it takes those that have a twin there, and names the rest."""

import re

from packaging.utils import canonicalize_name

_NAMES = {
    "pytorch": "torch",
    "torchtriton": "triton",
    "msgpack-python": "msgpack",
    "pytables": "tables",
    "dask-core": "dask",
    **{f"{name}-base": name for name in ("matplotlib", "seaborn")},
    **{f"python-{name}": name for name in ("blosc", "duckdb", "flatbuffers", "graphviz", "lmdb", "tzdata", "xxhash")},
    "python-fastjsonschema": "fastjsonschema",
}
_OWN = re.compile(r"(ana)?conda(-.*)?|(lib)?mamba.*|mkl[-_].*|.*-base|pytorch-(cuda|mutex)|py-opencv|brotli-python")
# conda-build and rattler-build make each package in a folder named `work`, below one that is named for the time.
_BUILD_FOLDER = re.compile(r"(_\d{10,13}|/conda-bld/.*|/feedstock_root/.*|/rattler-build_.*)/work(/|\Z)")


def index_name(name: str) -> str:
    """The name that a conda package has on an index."""
    normal = canonicalize_name(name)
    return _NAMES.get(normal, normal)


def is_own(name: str) -> bool:
    return bool(_OWN.fullmatch(name))


def is_on_the_index(name: str, build: str) -> bool:
    """conda names the build of a Python package for its Python, as in `py311h64a7726_0` or `pyhd8ed1ab_0`."""
    return bool(re.search(r"(^|_)py", build)) and not is_own(name)


def is_build_folder(path: str) -> bool:
    """For a package from conda, `pip freeze` prints the folder in which conda's makers built it."""
    return bool(_BUILD_FOLDER.search(path))
