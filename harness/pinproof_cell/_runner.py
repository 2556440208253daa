"""Runs a cell in this process: it reports what is installed, and runs the target."""

from __future__ import annotations

import faulthandler
import glob
import importlib
import json
import os
import sys

from pinproof_cell import _events, _job


def main() -> None:
    """Given module names as arguments, import them first, and then fork for each cell that the host asks for."""
    if sys.argv[1:]:
        from pinproof_cell import _launcher, _preload

        # serve() returns only in a forked child, which then runs its job and exits like any Python program.
        _launcher.serve(json.dumps(_preload.preload(sys.argv[1:])))
        _preload.refresh()
    job = _job.current()
    runner = importlib.import_module(f"pinproof_cell.{job['runner']}")
    faulthandler.enable()
    # A fork did not run the .pth file that starts this in a new process.
    importlib.import_module("_pinproof_file_use").watch()
    _events.claim(job["events"])
    _events.emit("started", packages=_installed(), python=list(sys.version_info[:2]))
    if job["watch"] and not job["starts_processes"]:  # Those start the watching themselves.
        importlib.import_module("pinproof_cell._trace._watcher").current()
    runner.run(job)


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
