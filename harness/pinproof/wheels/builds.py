"""Builds a project into a wheel. What the build needs and the cell has too, such as torch, is lent by the cell.

Compiled code often works only with the release that it was compiled against. A build that borrows nothing is uv's
ordinary isolated one.
"""

import contextlib
import copy
import json
import re
import tempfile
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Protocol

import msgspec
from packaging.utils import canonicalize_name

from pinproof.base import requirements
from pinproof.base.errors import InputError
from pinproof.base.files import digest, write_atomically
from pinproof.base.memo import Memo
from pinproof.base.own_code import code_digest
from pinproof.base.sources import Sources
from pinproof.plan.needs import metadata
from pinproof.plan.needs.metadata import BuildSystem
from pinproof.system.machine import Interpreter
from pinproof.system.uv import BuildPlace, Uv
from pinproof.system.uv_messages import UvFailed, project_fault
from pinproof.wheels.wheel_cache import LocalPackage, WheelCache, stated

# These only pack the wheel. A cell often holds an old one, which could not read today's project files.
_PACKAGING_TOOLS = re.compile(r"(setuptools|hatch|hatchling|poetry|pdm|flit|uv)(-.+)?|wheel|pip|packaging")
# uv asks the backend for its further requirements only in an isolated build. This asks as PEP 517 describes.
_ASK_BACKEND = """\
import json, pkgutil, sys
answer, backend, *sys.path[:1] = sys.argv[1:]
hook = getattr(pkgutil.resolve_name(backend), "get_requires_for_build_wheel", list)
found = json.dumps(hook())
with open(answer, "w") as file:
    file.write(found)
"""


class DoesNotBuild(InputError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        # The package that the build imported and did not find, if that is why it failed.
        missing = re.findall(r"(?m)^\W*ModuleNotFoundError: No module named '(\w+)'", output)
        self.missing = canonicalize_name(missing[-1]) if missing else None


class Lender(Protocol):
    """The packages of a cell that a build may use."""

    @property
    def versions(self) -> Mapping[str, str]: ...

    def identify(self, names: Collection[str]) -> list[str]: ...

    def era(self, names: Collection[str]) -> datetime | None: ...

    def environment(self, names: Collection[str], folder: Path) -> AbstractContextManager[object]:
        """Make an environment that holds these packages and what they require."""


# Is given the names that a build would borrow, and those that the project itself depends on.
FindLender = Callable[[frozenset[str], frozenset[str]], Lender | None]


@dataclass(frozen=True)
class SourceTree:
    # Changes whenever the project's files do.
    key: str
    # How messages name it.
    label: str
    # Gives a folder in which the project's files can be read.
    folder: Callable[[], Path]
    # Is given a new folder to work in, and gives a place where a build may change the project's files.
    place: Callable[[Path], BuildPlace]
    # Gives the time at which a commit was made.
    date: Callable[[], datetime | None] = lambda: None


class _BuildNeeds(msgspec.Struct, frozen=True):
    system: BuildSystem
    dependencies: frozenset[str]
    # The packages that its build was seen to import without declaring them.
    undeclared: frozenset[str] = frozenset()


class Builder:
    def __init__(self, uv: Uv, wheels: WheelCache, scratch: Path) -> None:
        self._uv = uv
        self._wheels = wheels
        self._scratch = scratch
        self._needs: Memo[str, _BuildNeeds] = Memo()
        self._built: Memo[str, LocalPackage] = Memo()

    def within(self, sources: Sources) -> "Builder":
        """The same builder, for a cell with these sources."""
        view = copy.copy(self)
        view._uv = self._uv.within(sources)
        return view

    def wheel(self, source: SourceTree, python: Interpreter, find: FindLender, *, strict: bool = False) -> LocalPackage:
        """If it does not build against the cell's packages, it is built as pip would, unless `strict` is set."""
        known = needs = self._needs.get(source.key, lambda: self._read_needs(source))
        while True:
            ranges = _borrowable(needs, python)
            lender = find(frozenset(ranges), needs.dependencies) if ranges else None
            held = lender.versions if lender else {}
            lent = {n: held[n] for n in sorted(ranges) if n in held and requirements.satisfies(held[n], ranges[n])}
            try:
                package = self._once(source, python, needs.system, lender if lent else None, lent)
            except DoesNotBuild as failure:
                if failure.missing and failure.missing not in ranges.keys() | needs.undeclared:
                    needs = msgspec.structs.replace(needs, undeclared=needs.undeclared | {failure.missing})
                    continue
                if failure.missing in needs.undeclared - lent.keys():
                    hint = f"If it needs the package {failure.missing}, add that to the cell with --with."
                    raise DoesNotBuild(f"{failure}\n{hint}", "") from None
                if strict or not lent or needs.undeclared:
                    raise
                package = self._once(source, python, needs.system, None, {})
                note = f"{package.name} does not build against {_listed(lent)}, so it was built in isolation."
                return replace(package, notes=(note,), follows_cell=True)
            if needs != known:
                write_atomically(self._needs_file(source), msgspec.json.encode(needs))
                self._needs.forget(source.key)
            notes = (f"{package.name} was built against {_listed(lent)}.",) if lent else ()
            return replace(package, notes=notes, follows_cell=bool(ranges))

    def _needs_file(self, source: SourceTree) -> Path:
        return self._wheels.folder(digest(source.key, code_digest())) / "needs.json"

    def _read_needs(self, source: SourceTree) -> _BuildNeeds:
        """They are kept, so that a later run finds its wheel without checking the project out."""
        with contextlib.suppress(OSError, ValueError):
            return msgspec.json.decode(self._needs_file(source).read_bytes(), type=_BuildNeeds)
        needs = _BuildNeeds(BuildSystem(), frozenset())
        with contextlib.suppress(InputError):  # The build says best what is wrong with the project's files.
            own = metadata.read(source.folder())
            needs = _BuildNeeds(own.build_system, frozenset(each.name for _, each, _ in stated(own.dependencies)))
        write_atomically(self._needs_file(source), msgspec.json.encode(needs))
        return needs

    def _once(
        self,
        source: SourceTree,
        python: Interpreter,
        system: BuildSystem,
        lender: Lender | None,
        lent: Mapping[str, str],
    ) -> LocalPackage:
        # An isolated build would look for these on the default index, where a namesake may be waiting.
        elsewhere = self._uv.further_sources(system.requires)
        is_isolated = not (lender or elsewhere)

        def build(era: datetime | None) -> tuple[str, bytes]:
            with tempfile.TemporaryDirectory(dir=self._scratch) as name, contextlib.ExitStack() as stack:
                work = Path(name)
                project, interpreter = source.place(work / "source"), python.path
                if lender:
                    stack.enter_context(lender.environment(lent, work / "env"))
                elif elsewhere:
                    self._uv.create_environment(python.path, work / "env")
                if not is_isolated:
                    self._add_tools(project, system, interpreter := work / "env/bin/python", lent, era)
                try:
                    self._uv.build_wheel(project, interpreter, work / "out", isolated=is_isolated, cutoff=era)
                except UvFailed as error:
                    output = error.output.replace(str(project.folder), source.label)
                    if fault := project_fault(output):
                        setting = f"Python {python.version}" + (f" against {_listed(lent)}" if lent else "")
                        raise DoesNotBuild(f"{source.label} does not build on {setting}: {fault}", output) from None
                    raise UvFailed(f"build {source.label}", output) from None
                built = next((work / "out").glob("*.whl"))
                return built.name, built.read_bytes()

        def make() -> tuple[str, bytes]:
            try:
                return build(None)
            except DoesNotBuild as failure:
                # Today's setuptools cannot run many an old setup.py, nor can an old torch be imported beside it.
                era = lender.era(lent) if lender else source.date() if system.requires else None
                if era is None:
                    raise
                try:
                    return build(era)
                except UvFailed:  # The tools of that time do not meet the project's requirements.
                    raise failure from None

        key = digest(source.key, python.key, lender.identify(lent) if lender else [], elsewhere)
        return self._built.get(key, lambda: self._wheels.kept(key, source.label, make))

    def _add_tools(
        self, project: BuildPlace, system: BuildSystem, python: Path, lent: Mapping[str, str], era: datetime | None
    ) -> None:
        wanted = [*system.requires, *(f"{name}=={version}" for name, version in lent.items())]
        self._uv.add_packages(wanted, python, era)
        answer = python.with_name("requires.json")
        self._uv.run_python(
            python, ["-c", _ASK_BACKEND, str(answer), system.build_backend, *system.backend_path], project
        )
        # A backend that cannot answer cannot build either, and the build's own error is clearer.
        if answer.exists() and (more := json.loads(answer.read_text())):
            self._uv.add_packages([*wanted, *more], python, era)


def _borrowable(needs: _BuildNeeds, python: Interpreter) -> dict[str, str]:
    """Each package that the build would take from a cell, with the versions that it accepts."""
    ranges = dict.fromkeys(needs.undeclared, "")
    for _, wanted, has_url in stated(needs.system.requires):
        if not has_url and wanted.applies(python.markers):
            ranges[wanted.name] = f"{ranges.get(wanted.name, '')},{wanted.specifier}"
    return {name: specifier for name, specifier in ranges.items() if not _PACKAGING_TOOLS.fullmatch(name)}


def _listed(versions: Mapping[str, str]) -> str:
    return " and ".join(f"{name} {version}" for name, version in versions.items())
