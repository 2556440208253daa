"""Which of the host's files go with a target, and whether they were all that its cell needed."""

import os
from dataclasses import dataclass
from pathlib import Path

from pinproof.base import limits
from pinproof.base.files import source_files
from pinproof.engine.cluster.messages import Done
from pinproof.plan.targets import Target


@dataclass(frozen=True)
class Parcel:
    paths: frozenset[Path]

    def shortfall(self, done: Done) -> str | None:
        """A path that the cell would have found here and did not find there. Its outcome is then no evidence."""
        passed = all(check.outcome == "pass" for check in done.observation.checks)
        missed = [entry for entry in done.read if Path(entry.path) not in self.paths]
        missed += [entry for entry, state in done.read_there.items() if state == "unreadable"]
        for kind, path in sorted(missed):
            # A folder that was only named, or searched for modules, matters only if the cell failed.
            if os.path.isfile(path) or (os.path.isdir(path) and (kind == "names" or not passed)):
                return path
        return None


def root_of(target: Target) -> Path:
    """The folder to send. For a user's scenario it is the whole project, since it may import from there."""
    return Path(os.path.abspath(target.root if target.project.read_only else target.project.root))


def gather(root: Path, targets: list[Target]) -> Parcel:
    """List the project's files and the targets' own, since a target may lie in a hidden folder."""
    tops = {root, *(Path(os.path.abspath(target.path)) for target in targets)}
    files = {file for top in tops for file in source_files(top, follow_links=True)}
    limits.INPUT_BYTES.enforce(
        sum(file.stat().st_size for file in files),
        f"--scheduler sends {root} to the workers, less hidden folders and those that hold a CACHEDIR.TAG. Its size",
    )
    parents = {file.parent for file in files}
    above = {folder for parent in parents for folder in parent.parents if folder.is_relative_to(root)}
    children = (child for folder in parents | above for child in folder.iterdir())
    empty = {child for child in children if child.is_dir() and os.access(child, os.R_OK) and not os.listdir(child)}
    return Parcel(frozenset(files | parents | above | empty))
