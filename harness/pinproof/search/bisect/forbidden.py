"""Locks for sets of versions that metadata forbids. pip installs such a set with no more than a warning."""

from collections.abc import Mapping
from dataclasses import replace

from pinproof.base.dependencies import FromIndex, unpinned
from pinproof.lock.lockfile import Lock, Pin
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.engine import Engine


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
