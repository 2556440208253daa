"""Runs a cell in this process: it reports what is installed, sets up the device, and runs the target."""

from __future__ import annotations

import faulthandler
import glob
import importlib.machinery
import importlib.util
import json
import os
import sys
import traceback
import types
from collections.abc import Generator
from typing import Any

from pinproof_cell import _events, _inputs
from pinproof_cell._context import Unsupported
from pinproof_cell._signature import without_noise


def run(job_path: str) -> None:
    with open(job_path) as file:
        job = json.load(file)
    faulthandler.enable()
    _inputs.watch()
    _events.claim(job["events"])
    _events.emit("started", packages=_installed(), python=list(sys.version_info[:2]))
    if job["kind"] == "script":
        _run_script(job["path"])
    else:
        _run_pytest(job["pytest"])


def _installed() -> list[list[str]]:
    """List the name and version of each visible distribution. importlib.metadata is slower, as it reads whole files."""
    found = []
    # Folders inside site-packages are skipped, because setuptools puts its vendored packages on the path that way.
    for folder in (folder for folder in sys.path if "/site-packages/" not in folder):
        for path in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "METADATA")):
            fields: dict[str, str] = {}
            with open(path, encoding="utf-8", errors="replace") as metadata:
                for line in metadata:
                    key, _, value = line.partition(":")
                    fields.setdefault(key.lower(), value.strip())
                    if "name" in fields and "version" in fields:
                        break
            found.append([fields.get("name", path), fields.get("version", "")])
    return found


def _prepare_device() -> None:
    device = os.environ["PINPROOF_DEVICE"]
    if device == "cpu":
        return
    if importlib.util.find_spec("torch") is None:
        raise Unsupported("a CUDA cell needs torch, and this cell has none")
    if device == "simulated":
        importlib.import_module("pinproof_cell._simulated_cuda").install()
    elif not importlib.import_module("torch").cuda.is_available():
        raise Unsupported("this torch build cannot use the machine's GPU; --device simulated needs none")


def _run_pytest(arguments: list[str]) -> None:
    try:
        _prepare_device()
        pytest = importlib.import_module("pytest")
        sys.argv = ["pytest", *arguments]
        status = int(pytest.main(arguments, plugins=[_startup_plugin(pytest)]))
    except (Exception, Unsupported) as error:
        traceback.print_exc()
        _events.emit("check", name=_events.SESSION, **_events.describe(error))
        status = 1
    _events.emit("finished", status=status)
    sys.exit(status)


def _startup_plugin(pytest: Any) -> object:
    """Make a plugin that reports failures which happen before pytest has read its arguments and loaded `_plugin`."""

    def pytest_cmdline_parse() -> Generator[None, Any, None]:
        outcome = yield
        # A package that ships a pytest plugin is first imported here. Newer pytests wrap the error if that fails.
        if outcome.excinfo and outcome.excinfo[0].__name__ == "PluginImportFailure":
            _events.emit("check", name=_events.SESSION, **_events.describe(outcome.excinfo[1].__cause__))

    plugin = types.ModuleType("pinproof-startup")
    vars(plugin)["pytest_cmdline_parse"] = pytest.hookimpl(hookwrapper=True)(pytest_cmdline_parse)
    return plugin


def _run_script(path: str) -> None:
    """Run a script as `python PATH` would. Its exit code decides the outcome, and the event explains a failure."""
    _events.emit("begin", name="script")
    main = types.ModuleType("__main__")
    main.__file__ = path
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    try:
        _prepare_device()
        sys.modules["__main__"] = main
        sys.argv = [path]
        sys.path.insert(0, os.path.dirname(path))
        with open(path, "rb") as source:
            code = compile(source.read(), path, "exec", dont_inherit=True)
        exec(code, main.__dict__)
    except SystemExit as ending:
        if ending.code is not None and not isinstance(ending.code, int):
            _report(outcome="fail", signature=f"SystemExit: {without_noise(str(ending.code))}")
        elif ending.code and ending.code % 256 == 0:  # sys.exit(os.system(...)) gives 256, which exits as 0.
            _report(outcome="fail", signature=f"exit status {ending.code}")
        raise
    except BaseException as error:
        traceback.print_exc()
        _report(**_events.describe(error))
        sys.exit(1)


def _report(**fields: Any) -> None:
    _events.emit("check", name="script", **fields)
