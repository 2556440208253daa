"""Lays out a copy of a project. Each file lies under its whole real path, so relative paths lead where they did."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pinproof.base.listing import Listing, Skip, git_folders, walk
from pinproof.system.views.mirror import Layout, Placement

# Around a copy, about this many of the nearest files are linked one by one. The folders beyond are linked whole.
_NEIGHBOURS = 2000


@dataclass
class Copy:
    layout: Layout = field(default_factory=Layout)
    # The real files and folders that can be reached from the project, and that were not copied.
    left: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, reached: Mapping[str, Listing], room: int, files: int) -> Copy:
        """Copy at most so many bytes and files. The project comes first, and may be copied in part."""
        copy = cls()
        for position, (top, listing) in enumerate(reached.items()):
            if position and (listing.unlisted or listing.size > room or listing.count > files):
                copy.left.append(top)
                continue
            copy.left += listing.unlisted
            for folder, stamps in listing.folders.items():
                copy._add_folder(folder)
                for name, stamp in stamps.items():
                    if (path := os.path.join(folder, name)) in listing.links:
                        copy.layout.files[path[1:]] = _link(path, listing)
                    elif not stat.S_ISREG(stamp.mode):  # A socket or a pipe is of use only as the real one.
                        continue
                    elif stamp.size > room or files <= 0:
                        copy.left.append(path)
                    elif os.access(path, os.R_OK):
                        copy.layout.files[path[1:]] = Placement("copy", path, stamp)
                        room, files = room - stamp.size, files - 1
        return copy

    def link_the_rest(self, reached: Mapping[str, Listing], skip: Skip) -> None:
        """Link to the real files for all that was not copied, so that a path such as `../data` works."""
        layout, linked = self.layout, [*self.left, *sockets_in(reached)]
        whole = {
            folder for top in reached if top not in self.left and os.path.isdir(top) for folder in reached[top].folders
        }
        # A program may remove or replace `../out`, which a link to a folder would not allow.
        room = _NEIGHBOURS
        for above in Path(next(iter(reached))).parents[:-1]:
            around = walk(str(above), lambda path, is_folder: path in whole or skip(path, is_folder), room)
            room -= around.count
            for folder in around.folders:
                self._add_folder(folder)
        for path in linked:
            self._add_folder(os.path.dirname(path))
        for folder in {"/", *(f"/{each}" for each in layout.folders)} - whole:
            with contextlib.suppress(OSError):
                linked += (os.path.join(folder, name) for name in os.listdir(folder))
        for path in (path for path in linked if path != "/" and path[1:] not in layout.folders):
            # A link beside the project may lead back into it.
            end = os.path.relpath(os.path.realpath(path), os.path.dirname(path)) if os.path.islink(path) else path
            layout.files.setdefault(path[1:], Placement("symlink", end))

    def _add_folder(self, folder: str) -> None:
        self.layout.add_folder(folder[1:])
        with contextlib.suppress(FileNotFoundError):
            self.layout.modes[folder[1:]] = os.stat(folder).st_mode


def sockets_in(reached: Mapping[str, Listing]) -> list[str]:
    """The sockets, pipes and devices."""
    folders = (each for listing in reached.values() for each in listing.folders.items())
    return [
        os.path.join(folder, name)
        for folder, stamps in folders
        for name, stamp in stamps.items()
        if not stat.S_ISREG(stamp.mode) and not stat.S_ISLNK(stamp.mode)
    ]


def _link(path: str, listing: Listing) -> Placement:
    """A link that stays within the copy. It keeps its text where that is so already, since git compares the text."""
    folder, end = os.path.dirname(path), listing.links[path]
    if not os.path.islink(path):
        return Placement("text", f"gitdir: {os.path.relpath(git_folders(path)[0], folder)}\n")
    next_stop = os.path.normpath(os.path.join(folder, text := os.readlink(path)))
    stays = not os.path.isabs(text) and (next_stop == end or os.path.dirname(next_stop) in listing.folders)
    return Placement("symlink", text if stays else os.path.relpath(end, folder))
