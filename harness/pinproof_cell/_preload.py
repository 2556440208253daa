"""Imports heavy modules once, so that cells can be forked from this process instead of importing them again."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import site
import sys
import tempfile
from typing import Any


class _Lookups:
    """An import hook that only records which modules and distributions were looked for. Failed lookups matter too,
    because a library that found no numpy behaves differently from one that did."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.distributions: set[str | None] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self.modules.add(name.partition(".")[0])

    def find_distributions(self, context: Any = None) -> tuple[()]:
        self.distributions.add(getattr(context, "name", None))
        return ()


class Preloader:
    def __init__(self, modules: list[str]) -> None:
        self._environ = dict(os.environ)
        self._lookups = _Lookups()
        sys.meta_path.insert(0, self._lookups)
        # Garbage collection is paused, because imports create many objects and very little garbage.
        threshold = gc.get_threshold()[0]
        gc.set_threshold(0)
        for module in modules:
            importlib.import_module(module)
        if not gc.get_threshold()[0]:
            gc.set_threshold(threshold)
        sys.meta_path.remove(self._lookups)
        sys.stdout.flush()
        sys.stderr.flush()
        # Without this, each child's garbage collector would touch every inherited object, and so copy its memory.
        gc.freeze()

    def report(self) -> dict[str, Any]:
        """List what the imports depended on. Only a cell that agrees on all of it may be forked from here."""
        libraries: set[str] = set()
        with contextlib.suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as maps:
            libraries = {line[line.index("/") :].rstrip("\n") for line in maps if "/" in line}
        asked = self._lookups.distributions
        return {
            "modules": sorted(self._lookups.modules | {name.partition(".")[0] for name in sys.modules}),
            "distributions": sorted(name for name in asked if name),
            "read_entry_points": None in asked,
            "libraries": sorted(libraries),
        }

    def become(self, python: str, environ: dict[str, str]) -> None:
        """Switch a forked child to the cell's environment, as if the process had started there."""
        old, new = sys.prefix, os.path.dirname(os.path.dirname(python))

        def moved(path: str) -> str:
            return new + path[len(old) :] if path.startswith(old + os.sep) or path == old else path

        sys.executable, sys.prefix, sys.exec_prefix = python, new, new
        sys.path[:] = map(moved, sys.path)
        site.PREFIXES[:] = map(moved, site.PREFIXES)
        sys.path_importer_cache.clear()
        tempfile.tempdir = None
        set_by_imports = dict(os.environ.items() - self._environ.items())
        os.environ.clear()
        os.environ.update({**environ, **set_by_imports})

        loaded: dict[str, Any] = sys.modules
        if "sysconfig" in loaded:
            importlib.reload(loaded["sysconfig"])
        if "multiprocessing.spawn" in loaded:
            loaded["multiprocessing.spawn"].set_executable(python)
        # A new process would draw new seeds; forks would all draw the same numbers.
        if "numpy.random" in loaded:
            loaded["numpy.random"].seed()
        if hasattr(loaded.get("torch"), "default_generator"):
            loaded["torch"].default_generator.seed()
