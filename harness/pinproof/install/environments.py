"""A cell's environment. It is an ordinary one: real folders of files that are hard links into the store."""

from __future__ import annotations

import contextlib
import filecmp
import os
import re
import shlex
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from pinproof.base.files import in_turn, remove_tree
from pinproof.base.memo import Memo
from pinproof.base.own_code import CELL_PACKAGE
from pinproof.base.phrases import listing
from pinproof.install import bytecode
from pinproof.install.record import Package, PackageSpec
from pinproof.install.store import PackageStore
from pinproof.system.machine import Interpreter
from pinproof.system.uv import Uv
from pinproof.system.views.mirror import Layout, Mirror, Placement

# Folders that careless wheels put beside their package, and that nothing imports.
STRAYS = {"benchmarks", "build", "doc", "docs", "example", "examples", "scripts", "test", "tests"}
_SHEBANG = re.compile(rb"#!(?:/bin/sh\n'''exec' .*python.*\n' '''|.*python.*)\n")


class Environments:
    """Knows the files of each package, and the bytecode that earlier cells compiled from them."""

    def __init__(self, uv: Uv, store: PackageStore) -> None:
        self._uv = uv
        self._store = store
        self._layouts: Memo[Path, Layout] = Memo()
        self._checked_bytecode: Memo[str, None] = Memo()

    def layout(self, folder: Path) -> Layout:
        """The files below a folder of the store."""
        return self._layouts.get(folder, lambda: _linked(folder))

    def overlaps(self, packages: Sequence[Package], python: Interpreter) -> Iterator[str]:
        """Describe each pair of packages that install different code under one name."""
        owners: dict[str, Package] = {}
        for package in sorted(packages, key=lambda package: package.name):
            files, clashes = self.layout(package.files).files, defaultdict(list)
            for path in sorted(owners.keys() & files.keys()):
                module = path.removeprefix(f"{python.site_packages}/")
                is_code = module.endswith((".py", ".so")) and module.partition("/")[0] not in STRAYS
                if is_code and not filecmp.cmp(owners[path].files / path, package.files / path, shallow=False):
                    clashes[owners[path].name].append(module)
            for other, modules in clashes.items():
                clash = f"{other} and {package.name} both install {listing(modules, 1)}"
                yield f"{clash}. {package.name} was installed last."
            owners.update(dict.fromkeys(files, package))

    def install(
        self, folder: Path, python: Interpreter, wanted: Sequence[PackageSpec], copied: Collection[str]
    ) -> None:
        """Make an environment with uv alone. The packages named in `copied` share no file with the cache."""
        self._uv.create_environment(python.path, folder)
        for each in sorted(wanted, key=lambda each: each.name):
            self._store.install_into(each, folder, copy=each.name in copied)
        for path, source in _own_files(python).files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(source.origin, "utf-8")

    def all_load(self, paths: Sequence[str], python: Interpreter) -> bool:
        return bytecode.all_load(paths, python, self._uv.processes)

    def discard_damaged_bytecode(self, packages: Sequence[Package], python: Interpreter) -> None:
        """Each package's is tested once in a run."""

        def check(package: Package) -> None:
            kept = self.layout(package.bytecode)
            if not self.all_load([source.origin for source in list(kept.files.values())], python):
                kept.files.clear()
                remove_tree(package.bytecode)

        for package in packages:
            self._checked_bytecode.get(package.root, partial(check, package))


class Environment:
    """One folder that serves one cell after another. Between them, only the packages that differ are exchanged."""

    def __init__(self, folder: Path, python: Interpreter, environments: Environments) -> None:
        self._mirror = Mirror(folder)
        self._python = python
        self._environments = environments
        self._packages: Sequence[Package] = ()
        self._held = Layout()
        self._base = _own_files(python)
        settings = (
            f"home = {python.path.parent}\ninclude-system-site-packages = false\nversion = {python.full_version}\n"
        )
        self._base.add("pyvenv.cfg", Placement("text", settings))
        self._base.add("lib64", Placement("symlink", "lib"))  # Fedora's Python looks for compiled packages there.
        for name in ("python", "python3", f"python{python.version}"):
            self._base.add(f"bin/{name}", Placement("symlink", str(python.path)))
        # For each package, the console scripts and the bytecode that are right only in this folder.
        self._local: dict[str, Layout] = {}

    def hold(self, packages: Sequence[Package]) -> None:
        """Where two packages bring the same file, the last by name wins, as if they were installed in that order."""
        self._packages = sorted(packages, key=lambda package: package.name)
        self._held = held = Layout()
        for package in self._packages:
            files = self._environments.layout(package.files)
            if overwritten := {path for path in held.files.keys() & files.files.keys() if path.endswith(".py")}:
                held.files = {
                    path: each for path, each in held.files.items() if bytecode.source_of(path) not in overwritten
                }
            if package.root not in self._local:
                self._local[package.root] = self._scripts(files)
            for layout in (files, self._environments.layout(package.bytecode), self._local[package.root]):
                held.update(layout)
        held.update(self._base)
        self._mirror.hold(held)

    def settle(self) -> bool:
        """After a cell, keep the bytecode that it compiled. Return whether it left the installed files as they were."""
        altered, added = self._mirror.survey()
        sources = {path: bytecode.source_of(path) for path in added}
        compiled = {path: source for path, source in sources.items() if source in self._held.files}
        is_intact = not altered
        if is_intact and self._environments.all_load([f"{self._mirror.folder}/{p}" for p in compiled], self._python):
            with in_turn():
                for path, source in compiled.items():
                    with contextlib.suppress(OSError):
                        self._keep(path, str(source))
        return is_intact

    def _keep(self, path: str, module: str) -> None:
        owners = (each for each in reversed(self._packages) if module in self._environments.layout(each.files).files)
        owner = next(owners, None)
        if owner and bytecode.is_portable(path):
            layout, kept = self._environments.layout(owner.bytecode), f"{owner.bytecode}/{path}"
        else:
            layout = self._local[owner.root] if owner else self._base
            kept = f"{self._mirror.folder.with_name('bytecode')}/{uuid.uuid4().hex}"
        os.makedirs(os.path.dirname(kept), exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.link(f"{self._mirror.folder}/{path}", kept)
        layout.add(path, source := Placement("hard link", kept))
        self._mirror.adopt(path, source)

    def _scripts(self, installed: Layout) -> Layout:
        """Point console scripts at this folder. The header is both shell and Python, since #! cannot hold a space."""
        python = shlex.quote(f"{self._mirror.folder}/bin/python")
        quoted = python if python.startswith("'") else f"'{python}'"
        header = f"#!/bin/sh\n'''exec' {quoted} \"$0\" \"$@\"\n' '''\n"
        scripts = Layout()
        for path in (path for path in installed.files if path.startswith("bin/")):
            with open(installed.files[path].origin, "rb") as file:
                if shebang := _SHEBANG.match(start := file.read(4096)):
                    scripts.add(path, Placement("program", header + os.fsdecode(start[shebang.end() :] + file.read())))
        return scripts


@in_turn()
def _linked(root: Path) -> Layout:
    layout = Layout()
    for parent, _, names in os.walk(root):
        folder = f"{parent}/".removeprefix(f"{root}/")
        layout.add_folder(folder.rstrip("/"))
        # The hidden files at the top are uv's own.
        for name in (name for name in names if folder or not name.startswith(".")):
            status = os.stat(path := f"{parent}/{name}")
            layout.files[folder + name] = Placement(
                "hard link", path, (status.st_size, status.st_mtime_ns, status.st_mode)
            )
    return layout


def _own_files(python: Interpreter) -> Layout:
    """The part of pinproof that runs in a cell. It is not linked, so that no cell can write to the original."""
    site, layout = python.site_packages, Layout()
    for path in CELL_PACKAGE.rglob("*.py"):
        name = "_pinproof_file_use.py" if path.name == "_file_use.py" else path.relative_to(CELL_PACKAGE.parent)
        layout.add(str(site / name), Placement("text", path.read_text("utf-8")))
    layout.add(
        f"{site}/pinproof_cell.pth", Placement("text", "import _pinproof_file_use; _pinproof_file_use.watch()\n")
    )
    return layout
