"""The cache folder, which several runs may share. A run's claims are file locks, which end when it does."""

from __future__ import annotations

import contextlib
import fcntl
import os
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from pinproof.base.errors import CouldNotTell, Stopped
from pinproof.base.files import remove_tree


class Cache:
    def __init__(self) -> None:
        self.root = Path(os.environ.get("PINPROOF_CACHE_DIR") or platformdirs.user_cache_dir("pinproof")).resolve()
        self.packages = self.root / "packages"
        # One uv cache a package, so that evicting or distrusting a package is removing a folder.
        self.downloads = self.root / "downloads"
        self.metadata = self.root / "metadata"
        self.resolutions = self.root / "resolutions"
        self.wheels = self.root / "wheels"
        self.bytecode = self.root / "bytecode"
        self.results = self.root / "results"
        # What checks wrote for other cells to read.
        self.written = self.root / "written"
        self.runs = self.root / "runs"

    @contextlib.contextmanager
    def claim(
        self, name: str, *, shared: bool = False, wait: bool = True, until: threading.Event | None = None
    ) -> Iterator[bool]:
        """Hold a named lock. Yields False if it is taken and `wait` is not set. `until` ends a wait."""
        path = self.root / "claims" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        until = until or threading.Event()
        with path.open("a") as file:
            while not (held := _try_lock(file.fileno(), shared)) and wait:
                if until.wait(0.02):
                    raise Stopped
            yield held

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder of this run's own, removed at its end."""
        folder = self.runs / uuid.uuid4().hex[:8]
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self.claim("runs", shared=True))
                stack.enter_context(self.claim(f"run-{folder.name}"))
                folder.mkdir(parents=True)
                # Backup tools and our own walk over a user's files pass over a folder with this mark.
                (self.root / "CACHEDIR.TAG").write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
            except OSError as error:
                raise CouldNotTell(
                    f"cannot write to the cache {self.root}: {error.strerror}. PINPROOF_CACHE_DIR names another."
                ) from None
            stack.callback(self._remove_run, folder)
            self.sweep()
            yield folder

    def sweep(self) -> None:
        """Remove what killed runs left behind."""
        for folder in self.runs.glob("*"):
            with self.claim(f"run-{folder.name}", wait=False) as abandoned:
                if abandoned:
                    self._remove_run(folder)

    def _remove_run(self, folder: Path) -> None:
        with contextlib.suppress(OSError):
            short_link(folder).unlink()
        remove_tree(folder)
        (self.root / "claims" / f"run-{folder.name}").unlink(missing_ok=True)


def _try_lock(descriptor: int, shared: bool) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def short_link(scratch: Path) -> Path:
    """Where a run may put a link to its folder. It goes when the folder does."""
    return Path("/tmp", f"pinproof-{scratch.name}")


def disk_usage(*folders: Path) -> int:
    """Bytes on disk, each hard-linked file counted once."""
    blocks: dict[int, int] = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                with contextlib.suppress(OSError):
                    status = os.lstat(os.path.join(parent, name))
                    blocks[status.st_ino] = status.st_blocks
    return 512 * sum(blocks.values())


def readable_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
