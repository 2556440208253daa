"""An engine that resolves and runs tiny releases inside the test's own process, for tests of the searches' logic.

It handles plain scripts, and ignores requirements that have a marker. All else needs the real engine.
"""

import builtins
import contextlib
import sys
import types
from datetime import datetime
from pathlib import Path
from unittest import mock

import pytest
from packaging.requirements import Requirement

from pinproof.base.dependencies import FromIndex, unpinned
from pinproof.commands import searching
from pinproof.engine.assemble import Finished
from pinproof.lock.lockfile import Lock, Pin
from pinproof.lock.resolver import ERA, LockInputs, timestamp
from pinproof.model.not_run import NotRun
from pinproof.model.settings import Settings
from pinproof.run.artifacts import Artifacts
from pinproof.run.job import Job
from pinproof.system.index import Index
from pinproof.system.index_pages import Release, ReleaseFile
from pinproof.system.machine import Interpreter
from support import runs
from support.in_process import InProcessUser
from support.user import User


class MemoryEngine:
    def __init__(self):
        self.index, self.settings = Index(None), Settings()
        self.index.releases = lambda name: self._releases[name]
        self._releases, self._sources, self._requires = {}, {}, {}

    def publish(self, name, version, source="", *, date="2024-01-01", yanked=False, requires=()):
        why = "" if yanked is True else yanked or None
        release = Release(
            name, version, datetime.fromisoformat(f"{date}T12:00:00Z"), why, (ReleaseFile(frozenset(), 1),)
        )
        self._releases.setdefault(name, []).append(release)
        self._sources[name, version] = f"VERSION = {version!r}\n{source}"
        self._requires[name, version] = [each for each in map(Requirement, requires) if not each.marker]

    def python(self, version):
        return Interpreter(f"{version}.0", "", Path(sys.executable), Path())

    def needs(self, cell):
        wanted = unpinned(cell.requirements, {*cell.pins, *cell.held})
        exact = {**cell.pins, **{each.name: each.exact for each in wanted if each.exact}}
        pins = [FromIndex(name, f"=={version}") for name, version in cell.pins.items()]
        return LockInputs(self.python(cell.python), (*pins, *wanted), exact, (), False)

    def lock(self, cell):
        needs, today = self.needs(cell), datetime.fromisoformat("2030-01-01T00:00:00Z")
        era = max((self.index.release(*pin).uploaded + ERA for pin in needs.exact.items()), default=today)
        asked, exact = [Requirement(str(each)) for each in needs.indexed], {**cell.held, **needs.exact}
        for cutoff in [today if cell.as_of == "today" else cell.as_of] if cell.as_of else [era, today]:
            if (found := self._solve(asked, {}, exact, cell.preferred, cutoff)) is not None:
                lock = Lock(tuple(Pin(*pin) for pin in sorted(found.items())), timestamp(cutoff))
                return Job(cell, needs, lock, cell.device, "")
        return NotRun("conflict", "no solution")

    def _solve(self, asked, chosen, exact, preferred, cutoff):
        """Try each package's preferred release and then the others, newest first, and backtrack on a conflict."""
        if any(each.name in chosen and chosen[each.name] not in each.specifier for each in asked):
            return None
        if (name := next((each.name for each in asked if each.name not in chosen), None)) is None:
            return chosen
        offered = [r.version for r in self._releases[name][::-1] if r.uploaded <= cutoff and r.yanked is None]
        for version in [exact[name]] if name in exact else sorted(offered, key=lambda v: v != preferred.get(name)):
            more = [*asked, *self._requires[name, version]]
            if found := self._solve(more, {**chosen, name: version}, exact, preferred, cutoff):
                return found
        return None

    def run(self, work, confirming=False):
        return [each if isinstance(each, Finished) else self._run(each) for each in work]

    def _run(self, job):
        def execute(name, source):
            module = types.ModuleType(name)
            module.__builtins__ = {**vars(builtins), "__import__": import_}
            exec(source, vars(module))
            return module

        def import_(name, *_):
            if name in job.packages:
                return execute(name, self._sources[name, job.packages[name]])
            return __import__(name)

        try:
            execute("__main__", job.cell.target.path.read_text())
            check = runs.check("pass", "script")
        except Exception as error:
            check = runs.check("fail", "script", text=f"{type(error).__name__}: {error}")
        result = runs.cell(dict(job.cell.pins), check, id=job.id, packages=dict(job.packages))
        return Finished(job.cell, job, result, Artifacts())

    def refused(self, cell, why, must_resolve=False):
        result = runs.cell(dict(cell.pins), runs.check(why.outcome, text=why.reason), bare=True, id=cell.id)
        return Finished(cell, None, result, Artifacts())

    def readings(self, readers, writers):
        return []

    def in_parallel(self, function, items):
        return list(map(function, items))

    def is_cheap(self, job):
        return True

    def requires(self, package, *, fetch=True):
        return {each.name: str(each.specifier) for each in self._requires[package.name, package.version]}


class MemoryUser(InProcessUser):
    """Gives the searches a MemoryEngine."""

    def __init__(self, folder, engine):
        super().__init__(User(folder))
        self._engine = engine

    def __call__(self, *arguments):
        with mock.patch.object(searching, "open_engine", return_value=contextlib.nullcontext(self._engine)):
            return super().__call__(*arguments)


class InMemory:
    """A test class that inherits this runs its commands in memory."""

    @pytest.fixture
    def index(self):
        return MemoryEngine()

    @pytest.fixture
    def user(self, tmp_path, index):
        return MemoryUser(tmp_path / "work", index)
