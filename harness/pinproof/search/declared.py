"""What the releases in a lock declare, read from their installed metadata."""

from __future__ import annotations

import contextlib
from collections import defaultdict

from packaging.requirements import InvalidRequirement

from pinproof.base import requirements
from pinproof.base.errors import CouldNotTell
from pinproof.engine.session import Session
from pinproof.install.record import PackageSpec, read_record
from pinproof.install.store import Unavailable
from pinproof.system.cache import Cache


def dependencies(session: Session, wanted: PackageSpec) -> dict[str, str]:
    """The specifier for each package that a release needs here, without extras. Empty if it cannot be installed."""
    record = read_record(Cache(), wanted.key)
    if record is None:  # A stored result can outlive its packages.
        try:
            with session.store.lease([wanted]) as (record,):
                pass
        except (CouldNotTell, Unavailable):
            return {}
    clauses: dict[str, list[str]] = defaultdict(list)
    for text in record.requires:
        with contextlib.suppress(InvalidRequirement):  # Old metadata that uv repairs and packaging refuses.
            needed = requirements.parsed(text)
            if not needed.marker or needed.marker.evaluate({**wanted.python.markers, "extra": ""}):
                clauses[needed.name] += map(str, needed.specifier)
    return {name: ",".join(sorted(each, key=lambda clause: clause[0] != ">")) for name, each in clauses.items()}
