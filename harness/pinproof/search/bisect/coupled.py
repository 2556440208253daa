"""Where metadata lets the culprits move only together, which of them holds the change that matters."""

from __future__ import annotations

from dataclasses import replace

from pinproof.lock.lockfile import Lock, Pin
from pinproof.run.job import Job
from pinproof.search.algorithms.boundary import Verdict, boundary
from pinproof.search.algorithms.delta_debugging import Pins, VersionChange, mix
from pinproof.search.algorithms.isolate import Isolation, releases_between
from pinproof.search.probes import Prober

# More than this is a package with its retinue, as torch is with its CUDA libraries.
_MOST_TRIED = 3


def cause_among(prober: Prober, found: Isolation) -> VersionChange | None:
    """Installs what metadata forbids. The cause brings the failure to the good side, and takes it from the bad one."""
    moved = [(change.package, change.good, change.bad) for change in found.culprits if change.good and change.bad]
    for name, good, bad in moved if 1 < len(moved) <= _MOST_TRIED else ():
        alone, without = mix(found.good, found.bad, [name]), mix(found.bad, found.good, [name])
        if prober.runner.pins(prober.cell(alone)):
            continue  # Allowed, so the search has tried it.
        if _forced(prober, found, alone) == "bad" and _forced(prober, found, without) == "good":
            versions = releases_between(prober.runner.session.index.releases, name, good, bad)
            line = [{**found.good, name: version} for version in versions]
            sides = boundary(line, lambda pins: _forced(prober, found, pins))
            adjacent = line.index(sides[1]) - line.index(sides[0]) == 1
            if adjacent and [_forced(prober, found, pins, confirming=True) for pins in sides] == ["good", "bad"]:
                return VersionChange(name, sides[0][name], sides[1][name])
    return None


def _forced(prober: Prober, found: Isolation, pins: Pins, *, confirming: bool = False) -> Verdict:
    """Runs the pins with all else that either side's lock has, and asks no resolver."""
    runner, cell = prober.runner, prober.cell(pins)
    if runner.pins(cell):
        return prober.verdict(pins, confirming=confirming)
    good, bad = (runner.session.lock(prober.cell(side)) for side in (found.good, found.bad))
    if not (isinstance(good, Job) and isinstance(bad, Job)):
        return "untestable"
    local = {package.name for package in good.needs.local}
    versions = {name: version for name, version in {**bad.packages, **good.packages}.items() if name not in local}
    versions |= {change.package: pins[change.package] for change in found.culprits if change.package in pins}
    lock = Lock(tuple(Pin(*pin) for pin in sorted(versions.items())), good.lock.cutoff, good.lock.overlay)
    job = replace(good, cell=replace(cell, variant=f"{cell.variant}-forced"), lock=lock, forced=True)
    return prober.symptom.verdict(runner.force(job, confirming=confirming))
