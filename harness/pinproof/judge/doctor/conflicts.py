"""The pins that another pin's own metadata forbids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pinproof.base.overrides import UvOverride
from pinproof.base.requirements import satisfies
from pinproof.model.sightings import Requires, Versions

# Each move that `doctor` weighs asks most of the same questions again.
_satisfies = cache(satisfies)


@dataclass(frozen=True)
class ForbiddenPin:
    package: str
    version: str
    dependency: str
    requires: str
    found: str


def conflicts(versions: Versions, requires: Requires, overrides: Sequence[UvOverride]) -> list[ForbiddenPin]:
    """A package that the user lacks is no conflict, and neither is a requirement that their project overrides."""
    return [
        ForbiddenPin(name, version, dependency, wanted, versions[dependency])
        for name, version in versions.items()
        for dependency, wanted in requires.get(f"{name}=={version}", {}).items()
        if dependency in versions
        and not _satisfies(versions[dependency], wanted)
        and not any(override.covers(name, version, dependency) for override in overrides)
    ]
