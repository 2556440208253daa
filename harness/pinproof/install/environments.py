"""A cell's environment: made for one use from links into the store, or installed plainly by uv.

Bytecode lies under one PYTHONPYCACHEPREFIX a run, where links send each package's into the store. So
installed files are never written to, torch is compiled once, and a user's own code is always compiled anew.
"""

import filecmp
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from pinproof.base.errors import CouldNotTell
from pinproof.base.own_code import CELL_PACKAGE
from pinproof.install import bytecode
from pinproof.install.record import Package, PackageSpec
from pinproof.install.store import PackageStore
from pinproof.system.cache import Cache
from pinproof.system.machine import Interpreter
from pinproof.system.uv import Uv

# Folders that careless wheels put beside their package, and that nothing imports.
STRAYS = {"benchmarks", "build", "doc", "docs", "example", "examples", "scripts", "test", "tests"}
_SHEBANG = re.compile(rb"#!(?:/bin/sh\n'''exec' .*python.*\n' '''|.*python.*)\n")


class Environments:
    def __init__(self, cache: Cache, scratch: Path, uv: Uv, store: PackageStore) -> None:
        self._cache = cache
        self._uv = uv
        self._store = store
        self.bytecode = scratch / "bytecode"
        self._own_bytecode = scratch / "own-bytecode"

    def link(self, folder: Path, python: Interpreter, packages: Sequence[Package]) -> None:
        shared = [
            self._cache.entry(self._cache.bytecode, python.key),
            self._own_bytecode / python.key,
            *(package.bytecode for package in packages),
        ]
        bytecode.discard_damaged(shared, python, self._uv.processes)
        (folder / "bin").mkdir(parents=True)
        (folder / "pyvenv.cfg").write_text(
            f"home = {python.path.parent}\ninclude-system-site-packages = false\nversion = {python.full_version}\n"
        )
        for name in ("python", "python3", f"python{python.version}"):
            (folder / "bin" / name).symlink_to(python.path)
        (folder / "lib64").symlink_to("lib")  # Where Fedora's Python looks for compiled packages.
        _Linker(folder, python, self._bytecode_of(folder / python.site_packages)).link(packages)
        self._add_ours(folder, python)

    def install(
        self, folder: Path, python: Interpreter, wanted: Sequence[PackageSpec], copied: Collection[str]
    ) -> None:
        """Make an ordinary environment with uv. The packages named in `copied` share no file with the cache."""
        self._uv.create_environment(python.path, folder)
        # Where two wheels bring the same stray file, the first by name wins here too.
        for each in sorted(wanted, key=lambda each: each.name, reverse=True):
            self._store.install_into(each, folder, copy=each.name in copied)
        self._add_ours(folder, python)

    def discard_bytecode(self, folder: Path) -> None:
        shutil.rmtree(self._bytecode_of(folder), ignore_errors=True)

    def _bytecode_of(self, folder: Path) -> Path:
        return self.bytecode / folder.relative_to(folder.anchor)

    def _add_ours(self, folder: Path, python: Interpreter) -> None:
        site = folder / python.site_packages
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CELL_PACKAGE, site / "pinproof_cell", ignore=ignored, symlinks=False)
        (site / "pinproof_cell.pth").write_text("import pinproof_cell._inputs as _inputs; _inputs.watch()\n")
        _share_bytecode(self._bytecode_of(site / "pinproof_cell"), self._own_bytecode / python.key)
        _share_bytecode(self._bytecode_of(python.stdlib), self._cache.entry(self._cache.bytecode, python.key))


def _share_bytecode(link: Path, kept: Path) -> None:
    kept.mkdir(parents=True, exist_ok=True)
    link.parent.mkdir(parents=True, exist_ok=True)
    try:
        link.symlink_to(kept)
    except FileExistsError:
        return


class _Linker:
    """Merges packages into one tree with as few links as will do.

    A folder is a single link unless several packages share it or it leads to a native library. Those are
    real folders, because such a library finds its neighbours by relative paths (`../../nvidia/cublas/lib`).
    """

    def __init__(self, folder: Path, python: Interpreter, bytecode: Path) -> None:
        self._folder = folder
        self._site = str(python.site_packages)
        self._bytecode = bytecode

    def link(self, packages: Sequence[Package]) -> None:
        (self._folder / self._site).mkdir(parents=True)
        self._merge("", sorted(packages, key=lambda package: package.name), has_bytecode=False)

    def _merge(self, folder: str, packages: Sequence[Package], has_bytecode: bool) -> None:
        owners: defaultdict[str, list[Package]] = defaultdict(list)
        folders = set()
        for package in packages:
            for entry in os.scandir(f"{package.root}/files/{folder}"):
                if entry.name != "__pycache__" and (folder or not entry.name.startswith(".")):
                    owners[folder + entry.name].append(package)
                    if entry.is_dir():
                        folders.add(folder + entry.name)
        for path, its_owners in owners.items():
            if path in folders:
                self._folder_entry(path, its_owners, has_bytecode)
            else:
                self._file_entry(path, its_owners)

    def _folder_entry(self, path: str, owners: list[Package], has_bytecode: bool) -> None:
        owner, inside = owners[0], path.partition(self._site + "/")[2]
        if inside and len(owners) == 1 and not has_bytecode and not inside.endswith(".dist-info"):
            _share_bytecode(self._bytecode / inside, owner.bytecode / inside)
            has_bytecode = True
        destination = f"{self._folder}/{path}"
        if len(owners) == 1 and inside not in owner.native and not os.path.exists(destination):
            os.symlink(f"{owner.root}/files/{path}", destination)
        else:
            os.makedirs(destination, exist_ok=True)
            self._merge(path + "/", owners, has_bytecode)

    def _file_entry(self, path: str, owners: list[Package]) -> None:
        source, destination = f"{owners[0].root}/files/{path}", f"{self._folder}/{path}"
        for other in owners[1:]:
            if _is_clash(path.partition(self._site + "/")[2], Path(source), other.files / path):
                raise CouldNotTell(
                    f"{owners[0].name} and {other.name} both install {path.partition(self._site + '/')[2]}, "
                    "and differently, so a result would depend on the order of installing. Keep one of them."
                )
        if path.startswith("bin/"):
            self._script(source, destination)
        else:
            os.symlink(source, destination)

    def _script(self, source: str, destination: str) -> None:
        if os.path.lexists(destination):
            return
        with open(source, "rb") as file:
            shebang = _SHEBANG.match(file.read(4096))
        if shebang is None:
            os.symlink(source, destination)
            return
        # Both a shell script and Python, since a plain #! line cannot hold a space.
        python = shlex.quote(f"{self._folder}/bin/python")
        quoted = python if python.startswith("'") else f"'{python}'"
        header = f"#!/bin/sh\n'''exec' {quoted} \"$0\" \"$@\"\n' '''\n"
        Path(destination).write_bytes(os.fsencode(header) + Path(source).read_bytes()[shebang.end() :])
        os.chmod(destination, 0o755)


def _is_clash(module: str, one: Path, other: Path) -> bool:
    if not module.endswith((".py", ".so")) or module.partition("/")[0] in STRAYS or filecmp.cmp(one, other, False):
        return False
    return not (module.endswith("/__init__.py") and _only_marks_a_namespace(one) and _only_marks_a_namespace(other))


def _only_marks_a_namespace(path: Path) -> bool:
    code = re.sub(rb"(?m)#.*$", b"", path.read_bytes()).strip()
    return not code or (len(code) < 500 and (b"extend_path" in code or b"declare_namespace" in code))
