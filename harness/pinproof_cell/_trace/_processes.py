"""Watches one of the Python processes of a command. Each writes a journal of its own."""

from __future__ import annotations

import os
import sys
import time
from importlib.machinery import SourceFileLoader
from typing import Any

from pinproof_cell import _events, _nesting, _script
from pinproof_cell._trace import _watcher


def watch(job: dict[str, Any]) -> None:
    # It is chance which work a worker gets. multiprocessing starts its own helpers with `-c` too.
    if _nesting.is_nested() or "--multiprocessing-fork" in sys.argv:
        return
    # The host joins the journals in the order of their names. The ranks of a distributed run start in any order.
    job["watch"]["journal"] += f"-{os.environ.get('RANK', ''):0>6}-{time.time_ns()}-{os.getpid()}"
    _events.claim(job["events"])
    # A command that runs tests has no check of its own, and what belongs to no check is always compared.
    _watcher.current().begin("")
    sys.addaudithook(_run_script_traced)
    _script.forget_shadowed_modules(os.path.dirname(os.path.abspath(sys.argv[0])))


def _run_script_traced(event: str, arguments: tuple[Any, ...]) -> None:
    """Python compiles a script by itself, where the tracer rewrites only what a loader loads. So we run it first."""
    watcher = _watcher.current() if event == "cpython.run_file" else None
    if watcher and watcher.recorder and watcher.own.name(path := os.path.abspath(arguments[0])):
        main = sys.modules["__main__"]
        main.__loader__ = loader = SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __cached__=None)
        try:
            exec(loader.get_code("__main__") or "", vars(main))
        except Exception as error:
            # A plain run's traceback begins in the script, and not in this function.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            sys.last_value, sys.last_traceback = error, error.__traceback__
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(1)
        sys.exit()
