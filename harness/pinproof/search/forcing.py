"""Locks a set of versions that metadata forbids. pip installs such a set with no more than a warning."""

from dataclasses import replace

import msgspec

from pinproof.base.dependencies import FromIndex
from pinproof.base.overrides import UvOverride
from pinproof.base.requirements import satisfies
from pinproof.lock.lockfile import Lock
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.pipeline import Pipeline


def lock_anyway(pipeline: Pipeline, cell: Cell, refusal: NotRun) -> Job | NotRun:
    """Resolve what can be resolved, and then put each exact version over it, as `pip install NAME==VERSION` would."""
    request = cell.request
    exact = {**request.held, **pipeline.needs(cell).exact}
    free = cell.opened(dict.fromkeys(exact, "")).asking(as_of=request.as_of or "today")
    free = free.asking(preferred={**request.fallback, **request.preferred, **exact})
    # A commit is the only one of its package, so no other release could meet the bounds that others put on it. Its own
    # bounds may ask for releases that never came.
    for lifted in ([*request.held_urls], [*request.held_urls, *exact] if request.held_urls else []):
        unbound = free.with_overrides([UvOverride(FromIndex(name)) for name in lifted])
        if isinstance(loose := pipeline.lock(unbound), Job):
            break
    else:
        return refusal
    pins = {pin.name: pin for pin in loose.lock.pins}
    moved = (name for name in exact.keys() & pins if not satisfies(pins[name].version, f"=={exact[name]}"))
    for name in sorted(moved):
        chosen = {each.name: each.version for each in pins.values()}
        # What it requires of the other exact versions does not count, and may be a release that was yanked.
        lone = unbound.with_overrides([UvOverride(FromIndex(other)) for other in exact if other != name])
        alone = pipeline.lock(lone.asking(requirements=(), pins={name: exact[name]}, preferred=chosen))
        if not isinstance(alone, Job):
            return alone
        for pin in alone.lock.pins:
            if pin.name == name or pin.name not in exact:
                pins[pin.name] = pin
            elif pin.name not in pins:
                pins[pin.name] = msgspec.structs.replace(pin, version=exact[pin.name])
    local = {package.name for package in loose.needs.local}
    lock = Lock(tuple(pins[name] for name in sorted(pins.keys() - local)), loose.lock.cutoff, loose.lock.test_tools)
    return replace(loose, cell=replace(cell, variant=f"{cell.variant}-forced".lstrip("-")), lock=lock, forced=True)
