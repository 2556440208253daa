"""Which of the host's files go with a target, and whether they were all that its cell needed."""

import os
from dataclasses import dataclass
from pathlib import Path

from pinproof.base import limits
from pinproof.engine.cluster.messages import Done
from pinproof.system.views.snapshot import Snapshot


@dataclass(frozen=True)
class Parcel:
    paths: frozenset[Path]

    def shortfall(self, done: Done) -> str | None:
        """A path that the cell would have found here and did not find there. Its outcome is then no evidence."""
        return next((path for path in sorted(done.used.absent) if self._stayed_behind(path)), None)

    def _stayed_behind(self, path: str) -> bool:
        return os.path.exists(path) and not self.paths & {Path(path), Path(os.path.realpath(path))}


def gather(snapshot: Snapshot, root: Path) -> Parcel:
    """The files that a result is keyed on are those that are sent."""
    paths = {path for path in map(Path, snapshot.paths) if path.is_file() or path.is_dir()}
    where = f"--scheduler sends {root} to the workers, or the part of it that `inputs` names. Its"
    room = limits.PROJECT_FILES.value()
    limits.PROJECT_FILES.enforce(len(paths) + (not snapshot.is_complete) * room, f"{where} number of files")
    limits.INPUT_BYTES.enforce(sum(path.stat().st_size for path in paths if path.is_file()), f"{where} size")
    return Parcel(frozenset({*paths, root}))
