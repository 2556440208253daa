"""A real Dask scheduler and its workers on loopback, each with a folder and a cache of its own."""

import json
import os
import subprocess
import sys

from support.user import User, eventually

# Both serve HTTP whether or not they have a dashboard.
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Member:
    def __init__(self, folder, program, *arguments, **env):
        folder.mkdir(parents=True, exist_ok=True)
        self.cache = folder / "cache"
        self._log = folder / "log"
        # Whatever a worker knows of the index, it has from the host.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("UV_", "PIP_"))}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"distributed.cli.{program}", *map(str, arguments), *_LOOPBACK],
                cwd=folder,
                env={**inherited, "PINPROOF_CACHE_DIR": str(self.cache), **{k: str(v) for k, v in env.items()}},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, words):
        eventually(lambda: words in self.log or self.process.poll() is not None)
        assert words in self.log, self.log
        return self

    def children(self):
        """The live processes of its cells."""
        return set(User(self.cache.parent, PINPROOF_CACHE_DIR=self.cache / "runs").processes())

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, folder):
        self._folder = folder
        self.workers = {}
        # A pinproof that cannot be imported, to put in front of the real one.
        self.no_pinproof = folder / "no-pinproof"
        self.no_pinproof.mkdir(parents=True)
        (self.no_pinproof / "pinproof.py").write_text("raise ImportError('not installed')")
        listing = folder / "scheduler.json"
        arguments = ("--port", 0, "--scheduler-file", listing)
        self.scheduler = Member(folder / "scheduler", "dask_scheduler", *arguments, PYTHONPATH=self.no_pinproof)
        eventually(lambda: listing.exists() and listing.read_text().endswith("}"))
        self.address = json.loads(listing.read_text())["address"]

    def add(self, name, *arguments, **env):
        folder = self._folder / name
        options = ("--no-nanny", "--nthreads", 1, "--local-directory", folder, *arguments)
        self.workers[name] = Member(folder, "dask_worker", self.address, *options, **env)
        return self.workers[name]

    def ready(self):
        for worker in self.workers.values():
            worker.wait_for("Registered to")
        return self

    def remove(self, name):
        before = self.scheduler.log.count("Remove worker")
        self.workers.pop(name).kill()
        eventually(lambda: self.scheduler.log.count("Remove worker") > before)

    def close(self):
        for member in (*self.workers.values(), self.scheduler):
            member.kill()
