"""A cell's private view of its project: it finds every file there, and what it writes reaches nobody else.

Where Linux allows it, an overlay is mounted over the project for that cell alone, which costs nothing whatever the
project holds. Elsewhere, as on macOS and in most containers, the cells that run one after another share one copy.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pinproof.base import limits
from pinproof.base.errors import CouldNotTell
from pinproof.base.memo import Memo
from pinproof.install.mirror import Layout, Source
from pinproof.plan.targets import Target
from pinproof.run.listing import Listing, is_within, walk
from pinproof.run.snapshot import Snapshot
from pinproof.system.cache import Cache, readable_size


@dataclass(frozen=True)
class View:
    # The folders to mount an overlay over. If there are none, the cell runs in a copy with these files.
    overlaid: tuple[Path, ...] = ()
    copy: Layout | None = None
    # The cache, if it lies in an overlaid folder. The host must see what the cell writes there.
    kept: Path | None = None


class Views:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._overlays: Memo[Path, View | None] = Memo()
        self._copies: Memo[tuple[Path, str], View] = Memo()
        self._refused: set[Path] = set()

    def of(self, target: Target, snapshot: Snapshot) -> View:
        if not target.has_view:
            return View()
        root = target.root
        overlay = None if root in self._refused else self._overlays.get(root, lambda: self._overlay(root, snapshot))
        return overlay or self._copies.get((root, snapshot.digest), lambda: View(copy=self._copy(str(root))))

    def refuse_overlay(self, target: Target) -> None:
        """From now on, this target's cells get a copy."""
        self._refused.add(target.root)

    def _overlay(self, root: Path, snapshot: Snapshot) -> View | None:
        if sys.platform != "linux":
            return None
        listing = snapshot.listing
        if str(root) not in listing.folders:  # `inputs` names only parts of the project.
            listing = walk([str(root)], _is_bytecode, follow_links=False)
        # An overlay hides what is mounted below its folder, and an ordinary user cannot write to others' files in one.
        mounts = _mount_points()
        plain = [top for top in (str(root), *listing.linked) if not any(m != top and is_within(m, top) for m in mounts)]
        if str(root) not in plain or listing.is_shared:
            return None
        holds_cache = any(is_within(str(self._cache.root), top) for top in plain)
        return View(tuple(map(Path, plain)), kept=self._cache.root if holds_cache else None)

    def _copy(self, root: str) -> Layout:
        """The copy lies under the project's whole path, among links to the folders around it, so `../data` works."""
        listing, layout = walk([root], _is_bytecode, follow_links=False), Layout()
        self._require_room(root, listing)
        for above in Path(root).parents:
            names = os.listdir(above) if os.access(above, os.R_OK) else []
            for path in (str(above / name) for name in names if not is_within(root, str(above / name))):
                layout.add(path[1:], Source("symlink", path))
        for folder, files in listing.folders.items():
            layout.add_folder(folder[1:])
            with contextlib.suppress(FileNotFoundError):
                layout.modes[folder[1:]] = os.stat(folder).st_mode
            for name, stamp in files.items():
                path = f"{folder}/{name}"
                there = os.path.realpath(path) if stamp.link else path
                if stamp.link and is_within(there, root):
                    layout.files[path[1:]] = Source("symlink", os.path.relpath(there, folder))
                elif stamp.link and not os.path.isfile(there):
                    layout.files[path[1:]] = Source("symlink", there)
                elif os.access(path, os.R_OK):
                    layout.files[path[1:]] = Source("copy", path, stamp)
        # Environments and caches are too large to copy. Tools make their hidden ones again if they need them.
        for path in listing.generated:
            if not os.path.basename(path).startswith(".") and not is_within(path, str(self._cache.root)):
                layout.files[path[1:]] = Source("symlink", path)
        return layout

    def _require_room(self, root: str, listing: Listing) -> None:
        sizes: Counter[str] = Counter()
        for folder, files in listing.folders.items():
            for name, stamp in files.items():
                sizes[f"{folder}/{name}".removeprefix(f"{root}/").partition("/")[0]] += stamp.size
        room = min(limits.COPY_BYTES.value(), shutil.disk_usage(self._cache.root).free)
        if not listing.is_complete or sizes.total() > room:
            over = f"{readable_size(room)} (PINPROOF_MAX_COPY_GB, or the free disk)"
            over = over if listing.is_complete else f"{limits.PROJECT_FILES.value():,} files (PINPROOF_MAX_FILES)"
            raise CouldNotTell(
                f"no overlay can be mounted here, so cells run in a copy of {root}, and that is over {over}. "
                f"Its largest part is {sizes.most_common(1)[0][0]}: move that out, and leave a symlink to it."
            )


def _is_bytecode(folder: str, name: str) -> bool:
    """What pytest compiled names the original's path, so in a copy it would point at the wrong files."""
    return name == "__pycache__"


def _mount_points() -> list[str]:
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    return [
        os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), line.split()[4])) for line in lines
    ]
