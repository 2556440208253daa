"""The needs that were taken from a project or from a file, in the form that a cell carries them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pinproof.base.dependencies import Dependency, FromUrl
from pinproof.base.overrides import UvOverride
from pinproof.base.sources import Sources


@dataclass(frozen=True)
class Needs:
    requirements: tuple[Dependency, ...] = ()
    # The versions of a lock. A package keeps its version here unless a pin or a requirement rules that out.
    locked: Mapping[str, str] = field(default_factory=dict)
    # Ranges that hold for a package if it is installed at all.
    constraints: tuple[str, ...] = ()
    # Packages that come from git or a URL if they are installed at all. An index must not supply them.
    elsewhere: Mapping[str, FromUrl] = field(default_factory=dict)
    # Packages whose folder is not there, each with the start of a message that says so.
    missing: Mapping[str, str] = field(default_factory=dict)
    # The indexes that the project, the script and these files name, and the hashes that the files give.
    sources: Sources = field(default_factory=Sources)
    # The requirements that only its tests or its groups have. Its users do not get them.
    for_tests: frozenset[Dependency] = frozenset()
    # Sentences for the reports. The first says what was taken.
    notes: tuple[str, ...] = ()
    overrides: tuple[UvOverride, ...] = ()
    # The extras and groups that were taken. They decide between those that a lock says conflict.
    selected: frozenset[str] = frozenset()
