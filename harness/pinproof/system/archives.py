"""Folders kept as archives under the digest of their content, so that damage shows and they can travel."""

import contextlib
import hashlib
import os
import tarfile
import uuid
from collections.abc import Iterable
from pathlib import Path

from pinproof.base.errors import CouldNotTell
from pinproof.base.files import write_atomically
from pinproof.system.cache import disk_usage


class Archives:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def keep(self, root: Path, files: Iterable[Path] | None = None) -> str:
        """Archive all below `root`, or else `files` with links to files followed. Equal content has one digest."""
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f".{uuid.uuid4().hex}.part"
        try:
            with tarfile.open(draft, "w", dereference=True) as archive:
                for path in sorted(_entries(root) if files is None else files):
                    if path.is_symlink() and (files is None or path.is_dir()):
                        archive.addfile(_link(root, path))
                    elif path.is_file() or path.is_dir():
                        archive.add(path, str(path.relative_to(root)), recursive=False, filter=_anonymous)
            digest = _digest(draft)
            draft.replace(self.path(digest))
        finally:
            draft.unlink(missing_ok=True)
        return digest

    def paths(self) -> list[Path]:
        return list(self._folder.glob(f"{'?' * 64}.tar"))

    def size(self, digest: str) -> int:
        """The bytes of an archive. A file whose name is not the digest of its content is not one, and gets 0."""
        return disk_usage(self.path(digest)) if self._is_intact(digest) else 0

    def use(self, digest: str) -> bool:
        """Keep an archive from eviction for the rest of the run, and return whether it is there and whole."""
        with contextlib.suppress(OSError):
            os.utime(self.path(digest))
        return self._is_intact(digest)

    def has(self, digest: str) -> bool:
        return self.path(digest).exists()

    def _is_intact(self, digest: str) -> bool:
        try:
            return _digest(self.path(digest)) == digest
        except OSError:
            return False

    def unpack(self, digest: str, folder: Path) -> None:
        self._require(digest)
        folder.mkdir(parents=True, exist_ok=True)
        with tarfile.open(self.path(digest)) as archive:
            # Python before 3.11.4, as on Debian 12, has no filters. `keep` lets no link out of the folder anyway.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)

    def read(self, digest: str) -> bytes:
        self._require(digest)
        return self.path(digest).read_bytes()

    def receive(self, content: bytes) -> None:
        write_atomically(self.path(hashlib.sha256(content).hexdigest()), content)

    def _require(self, digest: str) -> None:
        if not self._is_intact(digest):
            raise CouldNotTell("stored files were removed or changed during the run; the next run writes them again")

    def path(self, digest: str) -> Path:
        return self._folder / f"{digest}.tar"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _entries(root: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise error

    walk = os.walk(root, onerror=refuse) if root.exists() else ()
    return [Path(parent, name) for parent, folders, names in walk for name in (*folders, *names)]


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mtime = entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def _link(root: Path, path: Path) -> tarfile.TarInfo:
    """Make the link relative, so that in a copy of the folder it leads into that copy."""
    entry = tarfile.TarInfo(str(path.relative_to(root)))
    destination = Path(os.path.realpath(path))
    if not destination.is_relative_to(root.resolve()):
        raise CouldNotTell(f"the written file {entry.name} is a link that leads out of `files`, so it cannot be kept")
    entry.type, entry.linkname = tarfile.SYMTYPE, os.path.relpath(destination, path.parent.resolve())
    return entry
