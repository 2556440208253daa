"""The store: each release installed once, and checked before and after use."""

import contextlib
import errno
import os
import threading
import uuid
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from pinproof.base.errors import CouldNotTell
from pinproof.base.files import remove_tree, write_atomically
from pinproof.base.memo import KeyedLocks, Memo
from pinproof.install import bytecode, record
from pinproof.install.eviction import NoRoom, Room
from pinproof.install.record import Package, PackageSpec, fingerprint, read_record
from pinproof.system.cache import Cache, disk_usage
from pinproof.system.index import Index, index_at
from pinproof.system.index_pages import Release
from pinproof.system.machine import Interpreter
from pinproof.system.uv import Uv
from pinproof.system.uv_messages import UvFailed, missing_compiler

# A CUDA build of torch unpacks to about twice its download.
_UNPACKED_RATIO = 2.2


class Unavailable(Exception):
    """This machine cannot have a release: the cell is `unsupported`."""


class PackageStore:
    def __init__(self, cache: Cache, uv: Uv, index: Index) -> None:
        self._cache = cache
        self._uv = uv
        self._index = index
        self.room = Room(cache)
        self._locks = KeyedLocks()
        self._guard = threading.Lock()
        self._users: Counter[str] = Counter()
        self._claims: dict[str, contextlib.ExitStack] = {}
        # The packages that this run has checked, by their folders. They remember their lists of files.
        self._checked: dict[str, Package] = {}
        self._verified: Memo[str, bool] = Memo()
        self._failed: dict[str, Exception] = {}

    def has(self, wanted: PackageSpec) -> bool:
        return (self._cache.packages / wanted.key / "package.json").exists()

    def download_sizes(self, wanted: Sequence[PackageSpec]) -> dict[str, int]:
        """Bytes to fetch for each package that is not here yet, as far as the index tells."""
        absent = [w for w in wanted if isinstance(w.source, str) and read_record(self._cache, w.key) is None]
        pool = ThreadPoolExecutor(8)
        try:
            releases = list(pool.map(self._release, absent))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for a stalled index.
        if absent and (reason := absent[0].python.missing_wheel(releases)):
            raise Unavailable(reason)
        files = {w.key: release.file_for(w.python.tags) for w, release in zip(absent, releases, strict=True)}
        return {key: file.size for key, file in files.items() if file}

    @contextlib.contextmanager
    def lease(self, wanted: Sequence[PackageSpec], *, ahead: bool = False) -> Iterator[list[Package]]:
        """Install the packages that are missing, and protect all of them from eviction until the block ends.

        A cell that is about to run may exceed the disk budget. Packages fetched `ahead` of their cell may not.
        """
        with contextlib.ExitStack() as stack:
            for each in wanted:
                stack.enter_context(self._claimed(each.key))
            missing = [each for each in wanted if self._intact(each.key) is None]
            downloads = self.download_sizes(missing)
            sizes = {each.key: int(downloads.get(each.key, 0) * _UNPACKED_RATIO) for each in missing}
            with self.room.reserve(sizes, ahead=ahead), ThreadPoolExecutor(6) as pool:
                list(pool.map(self._ensure, missing))
            yield [self._ensure(each) for each in wanted]

    def discard_changed(self, packages: Sequence[Package]) -> set[str]:
        """Remove the packages whose files were written to, and return their names. The next lease reinstalls them."""
        return self._discard([each for each in packages if fingerprint(record.listed(each.files)) != each.fingerprint])

    def discard_damaged(self, packages: Sequence[Package], python: Interpreter) -> set[str]:
        """Like `discard_changed`, but read every byte. That is done once in a run, and not for what it installed."""

        def is_whole(package: Package) -> bool:
            compiled = [each.origin for each in list(package.compiled.files.values())]
            if not bytecode.all_load(compiled, python, self._uv.processes):
                package.compiled.files.clear()
                remove_tree(package.bytecode)
            return record.has_its_content(package)

        return self._discard([each for each in packages if not self._verified.get(each.root, partial(is_whole, each))])

    def install_with_uv(
        self, wanted: Sequence[PackageSpec], python: Interpreter, folder: Path, copied: Collection[str]
    ) -> None:
        """Make an environment from the downloads. The packages named in `copied` share no file with the cache."""
        self._uv.create_environment(python.path, folder)
        for each in sorted(wanted, key=lambda each: each.name):
            package = self._ensure(each)
            # Starting the new Python takes uv most of its time, and only a package's programs have to name that one.
            has_programs = any(path.startswith("bin/") for path in package.layout.files)
            interpreter, prefix = (folder / "bin/python", None) if has_programs else (python.path, folder)
            install = partial(self._run_uv, each, interpreter, prefix=prefix, copy=each.name in copied)
            with self._installing(each.key):
                install()
                if not record.is_installed_in(package, python, folder):  # The download is damaged, so fetch it again.
                    remove_tree(self._cache.downloads / each.key)
                    install()

    def _discard(self, packages: Sequence[Package]) -> set[str]:
        for package in packages:
            with self._installing(package.key), self._locks[package.key]:
                if read_record(self._cache, package.key) in (package, None):
                    record.remove(self._cache, package.key)
                self._checked.pop(package.root, None)
        return {package.name for package in packages}

    def _run_uv(self, wanted: PackageSpec, python: Path, **options: Any) -> None:
        uv, download = self._uv.within(wanted.own_sources), self._cache.downloads / wanted.key
        uv.install(wanted.requirement, python, download, hashes=wanted.hashes, **options)

    @contextlib.contextmanager
    def _installing(self, key: str) -> Iterator[None]:
        with self._locks[f"{key}.install"], self._cache.claim(f"{key}.install", until=self._uv.processes.stopped):
            yield

    def _release(self, wanted: PackageSpec) -> Release:
        index = self._index.within(wanted.own_sources)
        if release := index.release(wanted.name, wanted.version):
            return release
        source = index_at(index.recorded(*index.sources_of(wanted.name)))
        raise CouldNotTell(f"{source} does not list {wanted.name} {wanted.version}, which the lock needs")

    @contextlib.contextmanager
    def _claimed(self, key: str) -> Iterator[None]:
        """Hold one file lock for each package in use, however many cells share it."""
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
        """Return the package if it is undamaged. Its files are checked once here, and then after each cell."""
        home = self._cache.packages / key
        with self._locks[key]:
            if (package := read_record(self._cache, key)) is None:
                return None
            has_moved = Path(package.root).parent != home
            if package.root not in self._checked and (has_moved or fingerprint(package.layout) != package.fingerprint):
                return None
            with contextlib.suppress(OSError):
                os.utime(home / "package.json")
            return self._checked.setdefault(package.root, package)

    def _ensure(self, wanted: PackageSpec) -> Package:
        key = wanted.key
        if package := self._intact(key):
            return package
        with self._installing(key):
            if key in self._failed:
                raise self._failed[key]
            try:
                return self._intact(key) or self._install(wanted)
            except (CouldNotTell, Unavailable) as problem:
                record.remove(self._cache, key)
                if not isinstance(problem, NoRoom):
                    self._failed[key] = problem
                raise

    @contextlib.contextmanager
    def _python_to_build_with(self, wanted: PackageSpec, folder: Path) -> Iterator[Path]:
        if wanted.built_among is None:
            yield wanted.python.path
            return
        with contextlib.ExitStack() as stack:
            stack.callback(remove_tree, folder)
            for each in wanted.built_among:
                stack.enter_context(self._claimed(each.key))
            self.install_with_uv(wanted.built_among, wanted.python, folder, ())
            yield folder / "bin/python"

    def _install(self, wanted: PackageSpec) -> Package:
        key, home = wanted.key, self._cache.packages / wanted.key
        # Anything here is damaged or unfinished, so its download is not trusted either.
        record.remove(self._cache, key)
        root = home / uuid.uuid4().hex[:8]
        (root / "files").mkdir(parents=True)
        file = self._release(wanted).file_for(wanted.python.tags) if isinstance(wanted.source, str) else None
        size = file.size if file and file.tags else 0
        try:
            with self._python_to_build_with(wanted, home / "build") as python:
                self._run_uv(
                    wanted, python, prefix=root / "files", wheel_size=size, isolated=wanted.built_among is None
                )
        except UvFailed as error:
            if os.strerror(errno.ENOSPC) in error.output:
                raise self.room.ran_out(key, f"{wanted.name} {wanted.version}") from None
            if tool := missing_compiler(error.output):
                raise Unavailable(
                    f"{wanted.name} {wanted.version} is built from source, and there is no {tool}. "
                    "Install a C and C++ compiler (on Debian: build-essential)."
                ) from None
            raise
        package = record.describe(wanted, root, disk_usage(home, self._cache.downloads / key))
        write_atomically(home / "package.json", msgspec.json.encode(package))
        self._verified.get(package.root, lambda: True)
        return self._checked.setdefault(package.root, package)
