"""The user's own package (`--with .`), built into a wheel and identified by a digest of that wheel's content."""

import contextlib
import copy
import re
import shutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from pinproof.base.dependencies import FromPath, bracketed
from pinproof.base.errors import InputError
from pinproof.base.files import digest, file_digest
from pinproof.base.memo import Memo
from pinproof.base.own_code import code_digest
from pinproof.base.sources import Sources
from pinproof.lock import wheel_edits
from pinproof.lock.build_files import build_files, without_data
from pinproof.lock.builds import Builder, DoesNotBuild, FindLender, Source
from pinproof.lock.own_pins import stated
from pinproof.lock.url_wheels import UrlPackages
from pinproof.lock.wheel_cache import LocalPackage, WheelCache
from pinproof.plan.needs import metadata
from pinproof.plan.needs.gathering import extras_of
from pinproof.plan.needs.metadata import Metadata
from pinproof.plan.project import enclosing
from pinproof.system.cache import Cache
from pinproof.system.git import Git
from pinproof.system.machine import Interpreter
from pinproof.system.uv import Uv

# Which files a build is given: the project's without its data, all of the project's, or the repository's too.
_Reach = Literal["code", "project", "repository"]


class LocalPackages:
    def __init__(self, uv: Uv, git: Git, cache: Cache, scratch: Path) -> None:
        self._wheels = WheelCache(cache, uv.processes.stopped)
        self._builder = Builder(uv, self._wheels, scratch)
        self.urls = UrlPackages(git, self._builder, scratch)
        self._files: Memo[tuple[Path, _Reach], list[Path]] = Memo()
        self._keys: Memo[tuple[Path, _Reach], str] = Memo()
        self._located: Memo[tuple[Path, Path], tuple[Path | None, tuple[str, ...]]] = Memo()
        self._derived: Memo[str, LocalPackage] = Memo()

    def within(self, sources: Sources) -> "LocalPackages":
        """The same packages, whose builds find their own requirements where a cell's sources say."""
        view = copy.copy(self)
        view._builder = self._builder.within(sources)
        view.urls = self.urls.using(view._builder)
        return view

    def get(self, wanted: FromPath, python: Interpreter, lender: FindLender) -> LocalPackage:
        try:
            built = self._prepare(wanted, python, lender)
        except DoesNotBuild as failure:
            if (own := metadata.read(wanted.path)).has_build and not wanted.inferred:
                raise InputError(f"{failure} Without `--with` for it, its dependencies alone are taken.") from None
            return self._only_dependencies(own, extras_of(wanted), str(failure))
        extra = next((name for name in wanted.possible_extras if name in built.provided_extras), None)
        if extra is None or extra in extras_of(wanted):
            return replace(built, extras=wanted.extras)
        note = f"The extra {extra} of {built.name} was taken for its tests."
        return replace(built, extras=bracketed({extra, *extras_of(wanted)}), notes=(*built.notes, note))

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
        return replace(self._derive(file, others, lambda: members), notes=(note,), failed_build=why * own.has_build)

    def _derive(self, file: str, recipe: object, members: Callable[[], wheel_edits.Members]) -> LocalPackage:
        key = digest(code_digest(), file, recipe)
        return self._derived.get(key, lambda: self._wheels.kept(key, file, lambda: (file, wheel_edits.pack(members()))))

    def _prepare(self, wanted: FromPath, python: Interpreter, lender: FindLender) -> LocalPackage:
        path = wanted.path
        if path.is_file():
            key = self._key(path, "project")
            return self._derived.get(key, lambda: self._wheels.kept(key, path, lambda: (path.name, path.read_bytes())))
        # A wheel that the user asked for is built from everything, since it may pack any file of theirs.
        if wanted.inferred and len(self._listed(path, "code")) < len(self._listed(path, "project")):
            with contextlib.suppress(DoesNotBuild):
                return self._from_files(path, "code", python, lender)
        try:
            return self._from_files(path, "project", python, lender)
        except DoesNotBuild:
            if _repository(path) not in enclosing(path):
                raise
        # A package deep in a repository may read files above it, such as ../README.md or ../VERSION.
        return self._from_files(path, "repository", python, lender)

    def _listed(self, path: Path, reach: _Reach) -> list[Path]:
        def listed() -> list[Path]:
            if reach == "project":
                return build_files(path)
            files, top = self._listed(path, "project"), _repository(path)
            return (
                without_data(path, files) if reach == "code" else sorted({*files, *without_data(top, build_files(top))})
            )

        return self._files.get((path, reach), listed)

    def _key(self, path: Path, reach: _Reach) -> str:
        def key() -> str:
            # Tools such as setuptools-scm take the version from git.
            top = _repository(path)
            history = [top / ".git/HEAD", top / ".git/packed-refs", *sorted(top.glob(".git/refs/**/*"))]
            files = [(str(file.relative_to(top)), file_digest(file)) for file in self._listed(path, reach) + history]
            return digest(path.name if path.is_file() else "", files)

        return self._keys.get((path, reach), key)

    def _from_files(self, path: Path, reach: _Reach, python: Interpreter, lender: FindLender) -> LocalPackage:
        files = self._listed(path, reach)
        source = Source(self._key(path, reach), str(path), lambda: path, partial(_copy, path, files))
        package = self._builder.wheel(source, python, lender)

        def locate() -> tuple[Path | None, tuple[str, ...]]:
            with zipfile.ZipFile(package.wheel) as archive:
                return wheel_edits.find_source(
                    archive.namelist(), [file for file in files if file.is_relative_to(path)]
                )

        folder, generated = self._located.get((path, package.wheel), locate)
        return replace(package, source=folder, generated=generated)


def _copy(project: Path, files: list[Path], destination: Path) -> Path:
    """A build gets a copy, so that it leaves nothing in the user's folder."""
    top = _repository(project)
    for file in files:
        (copy := destination / file.relative_to(top)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)
    if (top / ".git").exists():
        (destination / ".git").symlink_to(top / ".git")
    return destination / project.relative_to(top)


def _repository(path: Path) -> Path:
    """The top of the git repository that holds a project, or else the project's own folder."""
    folders = (path, *path.parents) if path.is_dir() else ()
    return next((folder for folder in folders if (folder / ".git").exists()), path)
