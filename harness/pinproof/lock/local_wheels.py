"""The user's own package (`--with .`), built into a wheel and identified by a digest of that wheel's content."""

import contextlib
import hashlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.metadata import parse_email
from packaging.utils import canonicalize_name

from pinproof.base.dependencies import FromPath
from pinproof.base.errors import InputError
from pinproof.base.files import digest, file_digest, write_atomically
from pinproof.base.memo import Memo
from pinproof.base.own_code import code_digest
from pinproof.lock import wheel_edits
from pinproof.lock.build_files import build_files, without_data
from pinproof.lock.own_pins import stated
from pinproof.plan.needs import metadata
from pinproof.plan.needs.gathering import extras_of
from pinproof.plan.needs.metadata import Metadata
from pinproof.plan.project import enclosing
from pinproof.system.cache import Cache
from pinproof.system.machine import Interpreter
from pinproof.system.uv import Uv
from pinproof.system.uv_messages import UvFailed, project_fault


@dataclass(frozen=True)
class LocalPackage:
    name: str
    version: str
    extras: str
    wheel: Path
    content: str
    # Its requirements as the project states them, including any that are dropped from `wheel`.
    requires: tuple[str, ...]
    provided_extras: tuple[str, ...] = ()
    # The folder of the checkout that the wheel's code comes from, and the wheel's files that are not there.
    source: Path | None = None
    generated: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def requirement(self) -> str:
        return f"{self.name}{self.extras} @ {self.wheel.as_uri()}"


class _DoesNotBuild(InputError):
    pass


class LocalPackages:
    def __init__(self, uv: Uv, cache: Cache, scratch: Path) -> None:
        self._uv = uv
        self._cache = cache
        self._scratch = scratch
        self._built: Memo[tuple[Path, bool, str], LocalPackage] = Memo()
        self._derived: Memo[str, LocalPackage] = Memo()

    def get(self, wanted: FromPath, python: Interpreter) -> LocalPackage:
        try:
            built = self._built.get((wanted.path, wanted.inferred, python.key), lambda: self._prepare(wanted, python))
        except _DoesNotBuild as failure:
            if (own := metadata.read(wanted.path)).has_build and not wanted.inferred:
                raise InputError(f"{failure} Without `--with` for it, its dependencies alone are taken.") from None
            return self._only_dependencies(own, extras_of(wanted), str(failure))
        extra = next((name for name in wanted.possible_extras if name in built.provided_extras), None)
        if extra is None or extra in extras_of(wanted):
            return replace(built, extras=wanted.extras)
        extras = f"[{','.join(sorted({extra, *extras_of(wanted)}))}]"
        return replace(built, extras=extras, notes=(f"The extra {extra} of {built.name} was taken for its tests.",))

    def edited(self, package: LocalPackage, root: Path | None, loosened: Sequence[str]) -> LocalPackage:
        """Drop the bounds of some requirements. With a `root` that holds the package, make it editable too."""
        source = package.source
        folder = str(source.relative_to(root)) if root and source and source.is_relative_to(root) else None
        if folder is None and not loosened:
            return package

        is_flat = source is not None and any((source / name).is_file() for name in ("pyproject.toml", "setup.py"))

        def members() -> wheel_edits.Members:
            found = wheel_edits.without_bounds(wheel_edits.read(package.wheel), loosened)
            if folder is not None and package.generated:
                return wheel_edits.with_built_modules(found, package.name, package.generated)
            return found if folder is None else wheel_edits.editable(found, package.name, folder, is_flat)

        made = self._derive(
            package.wheel.name, (package.content, folder, is_flat, package.generated, loosened), members
        )
        return replace(package, wheel=made.wheel, content=made.content)

    def _only_dependencies(self, own: Metadata, extras: set[str], why: str) -> LocalPackage:
        name = own.name or "project"
        texts = [*own.dependencies, *(text for extra in sorted(extras) for text in own.extras.get(extra, ()))]
        others = [text for text, wanted, _ in stated(texts) if wanted.name != name]
        version = own.version if re.fullmatch(r"\d+(\.\d+)*", own.version) else "0"
        file, members = wheel_edits.only_dependencies(name, version, others)
        note = f"Only the dependencies in its pyproject.toml are installed, since {why}"
        return replace(self._derive(file, others, lambda: members), notes=(note,))

    def _derive(self, file: str, recipe: object, members: Callable[[], wheel_edits.Members]) -> LocalPackage:
        key = digest(code_digest(), file, recipe)
        return self._derived.get(key, lambda: self._kept(key, file, lambda: (file, wheel_edits.pack(members()))))

    def _prepare(self, wanted: FromPath, python: Interpreter) -> LocalPackage:
        path, files = wanted.path, build_files(wanted.path)
        # A wheel that the user asked for is built from everything, since it may pack any file of theirs.
        if wanted.inferred and len(few := without_data(path, files)) < len(files):
            with contextlib.suppress(_DoesNotBuild):
                return self._from_files(path, few, python)
        try:
            return self._from_files(path, files, python)
        except _DoesNotBuild:
            if (top := _repository(path)) not in enclosing(path):
                raise
        # A package deep in a repository may read files above it, such as ../README.md or ../VERSION.
        return self._from_files(path, sorted({*files, *without_data(top, build_files(top))}), python)

    def _from_files(self, path: Path, files: list[Path], python: Interpreter) -> LocalPackage:
        # Tools such as setuptools-scm take the version from git.
        top = _repository(path)
        history = [top / ".git/HEAD", top / ".git/packed-refs", *sorted(top.glob(".git/refs/**/*"))]
        key = digest(python.key, [(str(file.relative_to(top)), file_digest(file)) for file in files + history])

        def build() -> tuple[str, bytes]:
            with tempfile.TemporaryDirectory(dir=self._scratch) as work:
                built = path if path.is_file() else self._build(path, files, python, Path(work))
                return built.name, built.read_bytes()

        package, own = self._kept(key, path, build), [file for file in files if file.is_relative_to(path)]
        with zipfile.ZipFile(package.wheel) as archive:
            source, generated = wheel_edits.find_source(archive.namelist(), own)
        return replace(package, source=source, generated=generated)

    def _kept(self, key: str, origin: object, make: Callable[[], tuple[str, bytes]]) -> LocalPackage:
        """Describe the wheel that the cache has under a key, and make it first if there is none."""
        folder = self._cache.wheels / key
        with self._cache.claim(f"wheel-{key}", until=self._uv.processes.stopped):
            for wheel in folder.glob("*.whl"):
                try:
                    return _describe(wheel)
                except (zipfile.BadZipFile, OSError, LookupError):
                    wheel.unlink()
            name, content = make()
            write_atomically(folder / name, content)
            try:
                return _describe(folder / name)
            except (zipfile.BadZipFile, LookupError) as error:
                raise InputError(f"{origin} is not a usable wheel: {error}.") from None

    def _build(self, project: Path, files: list[Path], python: Interpreter, work: Path) -> Path:
        """Build from a copy, so that the build leaves nothing in the user's folder."""
        top = _repository(project)
        source = work / "source" / project.relative_to(top)
        for file in files:
            (copy := work / "source" / file.relative_to(top)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy)
        if (top / ".git").exists():
            (work / "source/.git").symlink_to(top / ".git")
        try:
            self._uv.build_wheel(source, python.path, work / "out")
        except UvFailed as error:
            output = error.output.replace(str(source), str(project))
            if fault := project_fault(output):
                raise _DoesNotBuild(f"{project} does not build on Python {python.version}: {fault}") from None
            raise UvFailed(f"build {project.name}", output) from None
        return next((work / "out").glob("*.whl"))


def _repository(path: Path) -> Path:
    """The top of the git repository that holds a project, or else the project's own folder."""
    folders = (path, *path.parents) if path.is_dir() else ()
    return next((folder for folder in folders if (folder / ".git").exists()), path)


def _describe(wheel: Path) -> LocalPackage:
    with zipfile.ZipFile(wheel) as archive:
        names = sorted(archive.namelist())
        executable = sorted(entry.filename for entry in archive.infolist() if entry.external_attr >> 16 & 0o100)
        content = digest([(name, hashlib.sha256(archive.read(name)).hexdigest()) for name in names], executable)
        listed = [name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        fields, _ = parse_email(archive.read(listed[0]))
    requires = tuple(fields.get("requires_dist", ()))
    provided = tuple(map(canonicalize_name, fields.get("provides_extra", ())))
    return LocalPackage(canonicalize_name(fields["name"]), fields["version"], "", wheel, content, requires, provided)
