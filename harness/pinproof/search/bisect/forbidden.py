"""Locks for sets of versions that metadata forbids. pip installs such a set with no more than a warning."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pinproof.base.dependencies import FromIndex, unpinned
from pinproof.base.overrides import DependencyOverride
from pinproof.lock.lockfile import Lock, Pin
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.engine import Engine
from pinproof.search.prober import Prober


def admit_forbidden(prober: Prober, ends: Sequence[Cell]) -> list[str]:
    """If metadata forbids the good or the bad end, the user has installed it regardless, and so will the probes.

    Returns a note for each such end.
    """
    sides = dict(zip(("good", "bad"), ends, strict=True))
    locks = {side: prober.lock(cell) for side, cell in sides.items()}
    refusals = {side: lock for side, lock in locks.items() if isinstance(lock, NotRun) and lock.outcome == "conflict"}
    if refusals:
        near = prober.pins(sides["good"]) or prober.pins(sides["bad"]) or {}
        prober.lock = partial(lock_anyway, prober.engine, near)
    return [
        f"Metadata forbids the {side} end, so it was installed regardless, as pip would: {refusal.reason}"
        for side, refusal in refusals.items()
        if prober.pins(sides[side])
    ]


@contextlib.contextmanager
def only_allowed(prober: Prober, good_end: Cell, bad_end: Cell) -> Iterator[None]:
    """While ways out are tried, none may be one that metadata forbids, unless the good end is forbidden too."""
    forcing = prober.lock
    if isinstance(prober.engine.lock(good_end), Job):
        prober.lock = lambda cell: forcing(cell) if cell == bad_end else prober.engine.lock(cell)
    try:
        yield
    finally:
        prober.lock = forcing


def lock_anyway(engine: Engine, near: Mapping[str, str], cell: Cell) -> Job | NotRun:
    """Resolve what can be resolved, and then install each exact version over it, as `pip install NAME==VERSION` would.

    Packages that the cell leaves open keep their versions in `near` if they can.
    """
    refusal = engine.lock(cell)
    if isinstance(refusal, Job) or refusal.outcome != "conflict":
        return refusal
    needs = engine.needs(cell)
    exact = {**cell.held, **needs.exact}
    requirements = (*unpinned(cell.requirements, set(exact)), *map(FromIndex, cell.pins))
    free = replace(cell, pins={}, held={}, as_of=cell.as_of or "today")
    # A commit is the only one of its package, so no other release could meet the bounds that companions put on it.
    free = free.with_overrides([DependencyOverride(FromIndex(name)) for name in cell.held_urls])
    loose = engine.lock(replace(free, requirements=requirements, preferred={**near, **cell.preferred, **exact}))
    if not isinstance(loose, Job):
        return refusal
    versions = dict(loose.packages)
    for name in sorted(name for name in exact if versions.get(name, exact[name]).partition("+")[0] != exact[name]):
        alone = engine.lock(replace(free, requirements=(), pins={name: exact[name]}, preferred=dict(versions)))
        if not isinstance(alone, Job):
            return alone
        versions |= {n: v for n, v in alone.packages.items() if n == name or n not in exact}
        versions |= {n: exact[n] for n in alone.packages.keys() - versions.keys()}
    local = {package.name for package in needs.local}
    pins = tuple(Pin(*pin) for pin in sorted(versions.items()) if pin[0] not in local)
    lock = Lock(pins, loose.lock.cutoff, loose.lock.overlay)
    return replace(loose, cell=replace(cell, variant=f"{cell.variant}-forced".lstrip("-")), lock=lock, forced=True)
