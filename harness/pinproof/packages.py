"""The store: each release installed once, checked before and after use, and evicted under a disk budget."""

from __future__ import annotations

import configparser
import contextlib
import hashlib
import os
import re
import shutil
import threading
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.metadata import parse_email

from pinproof import limits
from pinproof.cache import Cache, disk_usage, readable_size
from pinproof.errors import CouldNotTell
from pinproof.files import digest, remove_tree, write_atomically
from pinproof.index import Index, Release
from pinproof.local_packages import LocalPackage
from pinproof.machine import PLATFORM, Interpreter
from pinproof.memo import KeyedLocks
from pinproof.resolver import missing_wheel
from pinproof.uv import Uv, UvFailed, is_cpu_build

# A CUDA build of torch unpacks to about twice its download.
_UNPACKED = 2.2
_NATIVE = re.compile(r".*\.(so(\.\d+)*|dylib)")
_NO_COMPILER = re.compile(
    r"command '([^']+)' failed: No such file|No such file or directory: '([^']*(?:cc|\+\+|clang))'"
)


class Unavailable(Exception):
    """This machine cannot have a release: the cell is `unsupported`."""


class NoRoom(CouldNotTell):
    pass


@dataclass(frozen=True)
class Wanted:
    name: str
    version: str
    python: Interpreter
    # The index's public URL, or a local wheel.
    source: str | LocalPackage

    @property
    def key(self) -> str:
        source = self.source if isinstance(self.source, str) else self.source.content
        return f"{self.name}-{self.version}-{digest(self.python.version, PLATFORM, source)[:8]}"

    @property
    def requirement(self) -> str:
        return f"{self.name}=={self.version}" if isinstance(self.source, str) else str(self.source.wheel)


class Package(msgspec.Struct, frozen=True):
    """A release in the store. Its record is written last, so a half-made one has none."""

    key: str
    name: str
    version: str
    # Each installation has a new folder, so no cell can take a rebuilt package for the one it used.
    root: str
    fingerprint: str
    size: int
    requires: list[str]
    # Those that other packages discover; not console scripts.
    entry_points: list[str]
    # The names directly in site-packages.
    tops: list[str]
    # Folders below site-packages that lead to a native library.
    native: frozenset[str]

    @property
    def files(self) -> Path:
        return Path(self.root, "files")

    @property
    def bytecode(self) -> Path:
        return Path(self.root, "bytecode")


def fingerprint(root: Path) -> str:
    """Changes when any file below a folder is written, added or removed. Follows no links."""
    lines, pending, skip = [], [str(root)], len(str(root))
    try:
        while pending:
            for entry in os.scandir(pending.pop()):
                if entry.name == "__pycache__":  # Never read: bytecode lies under PYTHONPYCACHEPREFIX.
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                    lines.append(entry.path[skip:])
                else:
                    status = entry.stat(follow_symlinks=False)
                    lines.append(f"{entry.path[skip:]} {status.st_size} {status.st_mtime_ns} {status.st_mode}")
    except OSError:
        return "unreadable"
    return hashlib.sha256(os.fsencode("\n".join(sorted(lines)))).hexdigest()[:32]


def read_record(cache: Cache, key: str) -> Package | None:
    try:
        return msgspec.json.decode((cache.packages / key / "package.json").read_bytes(), type=Package)
    except (OSError, msgspec.DecodeError):
        return None


def remove(cache: Cache, key: str) -> None:
    """The record goes first, and the download, whose files are the same ones, before the folder that shows it."""
    with contextlib.suppress(OSError):
        (cache.packages / key / "package.json").unlink()
    remove_tree(cache.downloads / key)
    remove_tree(cache.packages / key)


def evict(cache: Cache, needed: int, keep: int) -> int:
    """Remove the packages unused for longest until `needed` more bytes fit in `keep`. Returns the bytes over."""
    entries = []
    for key in {path.name for folder in (cache.packages, cache.downloads) for path in folder.glob("*")}:
        record = read_record(cache, key)
        try:
            used = (cache.packages / key / "package.json").stat().st_mtime if record else 0.0
        except OSError:
            continue
        entries.append((used, key, record.size if record else disk_usage(cache.packages / key, cache.downloads / key)))
    over = sum(size for _, _, size in entries) + needed - keep
    for _, key, size in sorted(entries):
        if over <= 0 and keep:
            break
        with cache.claim(key, wait=False) as idle:
            if idle:
                remove(cache, key)
                over -= size
    return over


class PackageStore:
    def __init__(self, cache: Cache, uv: Uv, index: Index) -> None:
        self._cache = cache
        self._uv = uv
        self._index = index
        self._locks = KeyedLocks()
        self._guard = threading.Lock()
        self._users: Counter[str] = Counter()
        self._claims: dict[str, contextlib.ExitStack] = {}
        self._checked: dict[str, Package] = {}
        self._failed: dict[str, Exception] = {}

    def has(self, wanted: Wanted) -> bool:
        return (self._cache.packages / wanted.key / "package.json").exists()

    def download_sizes(self, wanted: Sequence[Wanted]) -> dict[str, int]:
        """Bytes to fetch for each package that is not here yet, as far as the index tells."""
        absent = [w for w in wanted if isinstance(w.source, str) and not (self._cache.downloads / w.key).exists()]
        absent = [w for w in absent if not is_cpu_build(w.version)]  # These lie on another index.
        with ThreadPoolExecutor(8) as pool:
            releases = list(pool.map(self._release, absent))
        if absent and (reason := missing_wheel(releases, absent[0].python)):
            raise Unavailable(reason)
        files = {w.key: release.file_for(w.python.tags) for w, release in zip(absent, releases, strict=True)}
        return {key: file.size for key, file in files.items() if file}

    @contextlib.contextmanager
    def lease(self, wanted: Sequence[Wanted], *, ahead: bool = False) -> Iterator[list[Package]]:
        """The packages, installed if need be, and safe from eviction meanwhile.

        A cell that is due may exceed the budget. One that is fetched `ahead` may not.
        """
        with contextlib.ExitStack() as stack:
            for each in wanted:
                stack.enter_context(self._claimed(each.key))
            if missing := [each for each in wanted if self._intact(each.key) is None]:
                self._make_room(missing, ahead)
                with ThreadPoolExecutor(6) as pool:
                    list(pool.map(self._ensure, missing))
            packages = [self._ensure(each) for each in wanted]
            yield packages

    def discard_damaged(self, packages: Sequence[Package]) -> set[str]:
        """The names of the packages that are no longer as installed. The next lease installs them afresh."""
        damaged = [package for package in packages if fingerprint(package.files) != package.fingerprint]
        for package in damaged:
            with self._locks[package.key], self._cache.claim(f"{package.key}.install"):
                if self._checked.get(package.key) == package:
                    del self._checked[package.key]
                if read_record(self._cache, package.key) in (package, None):
                    remove(self._cache, package.key)
        return {package.name for package in damaged}

    def install_into(self, wanted: Wanted, environment: Path, *, copy: bool) -> None:
        self._uv.install(wanted.requirement, environment / "bin/python", self._cache.downloads / wanted.key, copy=copy)

    def _release(self, wanted: Wanted) -> Release:
        if release := self._index.release(wanted.name, wanted.version):
            return release
        raise CouldNotTell(f"the index does not list {wanted.name} {wanted.version}, which the lock needs")

    @contextlib.contextmanager
    def _claimed(self, key: str) -> Iterator[None]:
        """One file lock a package, however many cells use it."""
        with self._guard:
            if not self._users[key]:
                self._claims[key] = contextlib.ExitStack()
                self._claims[key].enter_context(self._cache.claim(key, shared=True))
            self._users[key] += 1
        try:
            yield
        finally:
            with self._guard:
                self._users[key] -= 1
                if not self._users[key]:
                    self._claims.pop(key).close()

    def _intact(self, key: str) -> Package | None:
        """Every file is looked at once a run; after that, the check that follows each cell keeps watch."""
        with self._locks[key]:
            record = read_record(self._cache, key)
            if record and self._checked.get(key) != record:
                moved = Path(record.root).parent != self._cache.packages / key
                if moved or fingerprint(record.files) != record.fingerprint:
                    return None
                self._checked[key] = record
            if record:
                with contextlib.suppress(OSError):
                    os.utime(self._cache.packages / key / "package.json")
            return record

    def _make_room(self, missing: Sequence[Wanted], ahead: bool) -> None:
        needed = int(sum(self.download_sizes(missing).values()) * _UNPACKED)
        if not needed:
            return
        # Before evicting, so that a download which cannot fit costs nothing that is here.
        free = shutil.disk_usage(self._cache.root).free
        if needed > free + limits.DISK_BYTES.value():
            raise self._no_room(needed, free)
        if evict(self._cache, needed, limits.DISK_BYTES.value()) > 0 and ahead:
            raise NoRoom("the disk budget is used up")
        if needed > (free := shutil.disk_usage(self._cache.root).free):
            raise self._no_room(needed, free)

    def _no_room(self, needed: int, free: int) -> NoRoom:
        return NoRoom(
            f"this cell needs about {readable_size(needed)} of disk, and {readable_size(free)} is free. "
            "Run `pinproof cache prune`, or set PINPROOF_CACHE_DIR to a larger disk."
        )

    def _ensure(self, wanted: Wanted) -> Package:
        key = wanted.key
        if package := self._intact(key):
            return package
        with self._locks[f"{key}.install"], self._cache.claim(f"{key}.install"):
            if key in self._failed:
                raise self._failed[key]
            try:
                return self._intact(key) or self._install(wanted)
            except (CouldNotTell, Unavailable) as problem:
                remove(self._cache, key)
                self._failed[key] = problem
                raise

    def _install(self, wanted: Wanted) -> Package:
        key, home = wanted.key, self._cache.packages / wanted.key
        if home.exists():  # Damaged or half made.
            remove(self._cache, key)
        root = home / uuid.uuid4().hex[:8]
        (root / "files").mkdir(parents=True)
        try:
            self._uv.install(wanted.requirement, wanted.python.path, self._cache.downloads / key, prefix=root / "files")
        except UvFailed as error:
            if tool := _NO_COMPILER.search(error.output):
                raise Unavailable(
                    f"{wanted.name} {wanted.version} is built from source, and there is no {tool[1] or tool[2]}. "
                    "Install a C and C++ compiler (on Debian: build-essential)."
                ) from None
            raise
        package = _describe(wanted, root, disk_usage(home, self._cache.downloads / key))
        write_atomically(home / "package.json", msgspec.json.encode(package))
        self._checked[key] = package
        return package


def _describe(wanted: Wanted, root: Path, size: int) -> Package:
    site = root / "files" / wanted.python.site_packages
    info = next(site.glob("*.dist-info"), None)
    if info is None:
        raise CouldNotTell(f"uv reported success, but did not install {wanted.requirement}")
    metadata, _ = parse_email((info / "METADATA").read_bytes())
    groups = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    groups.read(info / "entry_points.txt", encoding="utf-8")
    native: set[str] = set()
    for parent, _, names in os.walk(site):
        if any(map(_NATIVE.fullmatch, names)):
            folder = Path(parent).relative_to(site)
            native |= {str(each) for each in (folder, *folder.parents)}
    return Package(
        key=wanted.key,
        name=wanted.name,
        version=metadata.get("version", wanted.version),
        root=str(root),
        fingerprint=fingerprint(root / "files"),
        size=size,
        requires=metadata.get("requires_dist", []),
        entry_points=[
            f"{group} {name} {value}"
            for group in groups.sections()
            if not group.endswith("_scripts")
            for name, value in groups[group].items()
        ],
        tops=sorted(os.listdir(site)),
        native=frozenset(native),
    )
