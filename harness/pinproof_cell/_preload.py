"""Imports heavy modules once, so that cells can be forked from this process instead of importing them again.

Those cells run in this very environment, with the same variables, home and working folder. Only packages that the
imports never looked at are exchanged between them.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
import threading
import traceback
import warnings
from typing import Any

_READING = ("open", "os.listdir", "os.scandir")


class _Dependencies:
    """Records what the imports depend on. Failed lookups matter too, because a library that found no numpy behaves
    differently from one that did."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.distributions: set[str | None] = set()
        self.paths: set[str] = set()
        self.warnings: list[str] = []
        self.watching = True

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self.modules.add(name.partition(".")[0])

    def find_distributions(self, context: Any = None) -> tuple[()]:
        self.distributions.add(getattr(context, "name", None))
        return ()

    def match(self, message: str) -> None:
        """As the pattern of a warnings filter, this sees each warning that its library does not silence itself."""
        self.warnings.append(message)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.watching and event in _READING and isinstance(arguments[0], (str, os.PathLike)):
            names = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe(1)))
            # What importlib reads is recorded more exactly by the first two methods.
            if "importlib" not in next((name for name in names if not name.startswith(("pathlib", "zip"))), ""):
                self.paths.add(os.path.abspath(arguments[0]))


def preload(modules: list[str]) -> dict[str, Any]:
    """Import the modules, and say what that depended on. Only a cell that agrees on all of it may be forked."""
    noted = _Dependencies()
    filters: Any = warnings.filters
    spy = ("default", noted, Warning, None, 0)
    filters.insert(0, spy)
    sys.meta_path.insert(0, noted)
    sys.addaudithook(noted.audit)
    # Garbage collection is paused, because imports create many objects and very little garbage.
    threshold = gc.get_threshold()[0]
    gc.set_threshold(0)
    for module in modules:
        importlib.import_module(module)
    if not gc.get_threshold()[0]:
        gc.set_threshold(threshold)
    noted.watching = False
    sys.meta_path.remove(noted)
    with contextlib.suppress(ValueError):
        filters.remove(spy)
    sys.stdout.flush()
    sys.stderr.flush()
    # Without this, each child's garbage collector would touch every inherited object, and so copy its memory.
    gc.freeze()
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        noted.paths |= {line[line.index("/") :].rstrip("\n") for line in maps if "/" in line}
    # A fork would miss a warning that the cell's own filters make an error, and it inherits no thread.
    obstacles = [f"importing warns: {message}" for message in noted.warnings]
    obstacles += ["importing starts a thread"] * (threading.active_count() > 1)
    return {
        "modules": sorted(noted.modules | {name.partition(".")[0] for name in sys.modules}),
        "distributions": sorted(name for name in noted.distributions if name),
        "read_entry_points": None in noted.distributions,
        "paths": sorted(noted.paths),
        "obstacles": obstacles,
    }


def refresh() -> None:
    """Make a forked child forget what a new process would not know."""
    sys.path_importer_cache.clear()
    importlib.invalidate_caches()
    loaded: dict[str, Any] = sys.modules
    # A new process would draw new seeds; forks would all draw the same numbers.
    if "numpy.random" in loaded:
        loaded["numpy.random"].seed()
    if hasattr(loaded.get("torch"), "default_generator"):
        loaded["torch"].default_generator.seed()
