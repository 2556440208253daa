"""Which of the host's files go with a target, and whether they were all that its cell needed."""

import os
from dataclasses import dataclass
from pathlib import Path

from pinproof.base import limits
from pinproof.engine.cluster.messages import Done
from pinproof.run.snapshot import Snapshot


@dataclass(frozen=True)
class Parcel:
    paths: frozenset[Path]

    def shortfall(self, done: Done) -> str | None:
        """A path that the cell would have found here and did not find there. Its outcome is then no evidence."""
        passed = all(check.outcome == "pass" for check in done.observation.checks)
        missed = [
            entry for entry in done.read if not self.paths & {Path(entry.path), Path(os.path.realpath(entry.path))}
        ]
        missed += [entry for entry, state in done.read_there.items() if state == "unreadable"]
        for kind, path in sorted(missed):
            # A folder that was only named, or searched for modules, matters only if the cell failed.
            if os.path.isfile(path) or (os.path.isdir(path) and (kind == "names" or not passed)):
                return path
        return None


def gather(snapshot: Snapshot, root: Path) -> Parcel:
    """The files that a result is keyed on are those that are sent."""
    files = {file for file in snapshot.files() if file.exists()}
    where = f"--scheduler sends {root} to the workers, or the part of it that `inputs` names. Its"
    limits.PROJECT_FILES.enforce(
        len(files) + (not snapshot.listing.is_complete) * len(snapshot.listing.folders), f"{where} number of files"
    )
    limits.INPUT_BYTES.enforce(sum(file.stat().st_size for file in files), f"{where} size")
    return Parcel(frozenset({*files, *map(Path, snapshot.listing.folders), root}))
