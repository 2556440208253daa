"""Parents that have imported a target's `preload`, and the rule for which cells may be forked from them."""

import contextlib
import socket
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from pinproof.base.memo import KeyedLocks
from pinproof.install.environments import Environments
from pinproof.install.record import Package, PackageSpec, fingerprint
from pinproof.install.store import PackageStore
from pinproof.run.workspace import Workspaces
from pinproof.system.machine import Interpreter
from pinproof.system.processes import Processes


class Imported(msgspec.Struct, frozen=True):
    """What a parent reports that its imports depended on."""

    # The top-level names that were looked for, whether or not they were found.
    modules: frozenset[str]
    distributions: frozenset[str]
    read_entry_points: bool
    # Native libraries in memory, some of which no import names.
    libraries: list[str]

    def view(self, packages: Sequence[Package]) -> frozenset[str]:
        """The part of an environment that those imports could have noticed. Equal views may share a parent."""
        asked = {canonicalize_name(name) for name in self.distributions}
        seen = set()
        for package in packages:
            if (
                package.name in asked
                or any(top.endswith(".pth") or top.partition(".")[0] in self.modules for top in package.tops)
                or (package.native and any(path.startswith(package.root) for path in self.libraries))
            ):
                seen.add(package.root)
            if self.read_entry_points:
                seen.update(package.entry_points)
        return frozenset(seen)


@dataclass(frozen=True)
class Recipe:
    """What two cells must have in common before their packages are even compared."""

    python: Interpreter
    modules: tuple[str, ...]
    variables: Mapping[str, str]


@dataclass(eq=False)
class Parent:
    recipe: Recipe
    control: socket.socket
    imported: Imported
    view: frozenset[str]
    environment: Path
    fingerprint: str
    resources: contextlib.ExitStack = field(repr=False)
    users: int = 0
    retired: bool = False

    def is_intact(self) -> bool:
        """Whether the parent's folders are unchanged. A fork goes on importing from them, and can write there."""
        self.retired |= fingerprint(self.environment) != self.fingerprint
        return not self.retired


class Forks:
    def __init__(
        self,
        processes: Processes,
        workspaces: Workspaces,
        environments: Environments,
        store: PackageStore,
        keep: int,
    ) -> None:
        self._processes = processes
        self._workspaces = workspaces
        self._environments = environments
        self._store = store
        self._keep = keep
        self._guard = threading.Lock()
        self._starting = KeyedLocks()
        self._parents: list[Parent] = []

    @contextlib.contextmanager
    def parent(
        self,
        recipe: Recipe,
        wanted: Sequence[PackageSpec],
        packages: Sequence[Package],
        lane: Hashable,
        patience: float,
    ) -> Iterator[Parent | None]:
        """Give a parent that suits these packages, or None if the preload fails. A new process will show why.

        Cells of one `lane` are likely to agree, so they wait for one parent instead of each starting one.
        """
        parent = self._find(recipe, packages)
        if parent is None:
            with self._starting[lane]:
                parent = self._find(recipe, packages) or self._start(recipe, wanted, patience)
        try:
            yield parent
        finally:
            if parent:
                with self._guard:
                    parent.users -= 1
                self.trim(self._keep)

    def trim(self, keep: int) -> None:
        """End idle parents, the longest unused first. Each holds memory, and its packages against eviction."""
        with self._guard:
            idle = [parent for parent in self._parents if not parent.users]
            ending = [parent for n, parent in enumerate(reversed(idle)) if parent.retired or n >= keep]
            self._parents = [parent for parent in self._parents if parent not in ending]
        for parent in ending:
            parent.resources.close()

    def _find(self, recipe: Recipe, packages: Sequence[Package]) -> Parent | None:
        with self._guard:
            for parent in self._parents:
                if not parent.retired and parent.recipe == recipe and parent.imported.view(packages) == parent.view:
                    parent.users += 1
                    self._parents.remove(parent)
                    self._parents.append(parent)
                    return parent
        return None

    def _start(self, recipe: Recipe, wanted: Sequence[PackageSpec], patience: float) -> Parent | None:
        with contextlib.ExitStack() as stack:
            packages = stack.enter_context(self._store.lease(wanted))
            workspace = stack.enter_context(self._workspaces.fresh())
            self._environments.link(workspace.environment, recipe.python, packages)
            before = fingerprint(workspace.environment)
            command = workspace.command(["serve", *recipe.modules], recipe.variables, None)
            control, greeting = stack.enter_context(self._processes.server(command, patience))
            try:
                imported = msgspec.json.decode(greeting, type=Imported)
            except msgspec.DecodeError:
                return None
            view = imported.view(packages)
            parent = Parent(recipe, control, imported, view, workspace.environment, before, stack.pop_all(), users=1)
        with self._guard:
            self._parents.append(parent)
        return parent
