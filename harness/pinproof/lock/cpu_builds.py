"""Puts torch's CPU-only build into a lock, and takes out the libraries that only its GPU build needs."""

import contextlib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from packaging.version import Version

from pinproof.base.dependencies import names_of
from pinproof.base.errors import CouldNotTell
from pinproof.base.sources import DEFAULT_INDEX, Sources
from pinproof.lock.inputs import LockInputs
from pinproof.lock.lockfile import Pin
from pinproof.plan.cells import Cell
from pinproof.system.uv import ResolveRequest

# Gives the pins that answer a request, or raises CouldNotTell.
Solve = Callable[[ResolveRequest, Sources], tuple[Pin, ...]]
_GPU_LIBRARY = re.compile(r"nvidia-|cuda-|(pytorch-)?triton\Z")
# These must all be builds of one kind, wherever a file takes them from.
_FAMILY = ("torch", "torchvision", "torchaudio")


def is_cpu_build(version: str) -> bool:
    return (Version(version).local or "").startswith("cpu")


def listed_libraries(cell: Cell, needs: LockInputs) -> set[str]:
    """The GPU libraries that are required by name, as a pin file has them, and that the target does not ask for."""
    return set(filter(_GPU_LIBRARY.match, names_of(needs.indexed))) - cell.target.package_names()


def pins_for_cpu(cell: Cell, needs: LockInputs, held: Mapping[str, str], swap: bool, solve: Solve) -> tuple[Pin, ...]:
    """`held` are the lock's versions. With `swap`, torch's family comes from uv's own index of CPU-only builds."""
    sources = cell.request.sources
    unneeded = _needed_by_gpu_build(listed_libraries(cell, needs), held["torch"], needs, sources, solve)
    indexed = [each for each in needs.indexed if each.name not in unneeded]
    if swap:
        held = {**held, **{name: Version(held[name]).public for name in _FAMILY if name in held}}
        indexed = [replace(each, specifier="") if each.name in _FAMILY else each for each in indexed]
        sources = replace(sources, assigned={n: each for n, each in sources.assigned.items() if n not in _FAMILY})
    request = ResolveRequest(
        replace(needs, indexed=tuple(indexed)).requirements,
        needs.python.path,
        [f"{name}=={version}" for name, version in held.items()],
        cpu_builds=swap,
        overrides=needs.overriding.applied,
    )
    return solve(request, sources)


def _needed_by_gpu_build(
    names: Collection[str], version: str, needs: LockInputs, sources: Sources, solve: Solve
) -> set[str]:
    """A name is not enough to go by: nvidia-ml-py, for one, is imported by people's own code."""
    request = ResolveRequest([f"torch=={Version(version).public}"], needs.python.path)
    with contextlib.suppress(CouldNotTell):  # Without the GPU build's metadata, all that is listed is installed.
        pins = solve(request, replace(sources, assigned={**sources.assigned, "torch": DEFAULT_INDEX})) if names else ()
        return {pin.name for pin in pins}.intersection(names)
    return set()
