"""Packages from git or a URL. Each is pinned to a commit or a hash, and built once."""

import copy
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from pinproof.base.dependencies import FromUrl, bracketed
from pinproof.base.direct_url import DirectUrl
from pinproof.base.errors import CouldNotTell, InputError
from pinproof.base.files import digest
from pinproof.base.memo import Memo
from pinproof.system.git import Git
from pinproof.system.machine import Interpreter
from pinproof.system.uv import BuildPlace
from pinproof.wheels import archives
from pinproof.wheels.builds import Builder, DoesNotBuild, FindLender, SourceTree
from pinproof.wheels.wheel_cache import LocalPackage, describe


class OtherPackage(InputError):
    """A URL holds another package than the one that was asked for."""


class UrlPackages:
    def __init__(self, git: Git, builder: Builder, scratch: Path) -> None:
        self._git = git
        self._builder = builder
        self._scratch = scratch
        self._downloads: Memo[DirectUrl, tuple[Path, str]] = Memo()
        self._folders: Memo[str, Path] = Memo()

    def using(self, builder: Builder) -> "UrlPackages":
        view = copy.copy(self)
        view._builder = builder
        return view

    def get(self, wanted: FromUrl, python: Interpreter, lender: FindLender) -> LocalPackage:
        url, where = wanted.url, wanted.origin or wanted.name or "--with"
        if url.is_git:
            repository = self._git.repository(url)
            url = replace(url, revision=repository.commit(url.revision))
            missing = repository.missing_files(url.revision)
            if missing and not wanted.is_probe:
                raise CouldNotTell(f"{url} cannot be built: {len(missing)} of its files are missing. Use a full clone.")
            package = self._built(url, partial(repository.check_out, url.revision), wanted, python, lender, [*missing])
        else:
            cache, stopped = self._git.cache, self._git.processes.stopped
            file, matched = self._downloads.get(url, lambda: archives.download(wanted.url, where, cache, stopped))
            url = replace(url, hashes=frozenset([matched]))
            if file.suffix == ".whl":
                package = describe(file, url.address, content=matched)
            else:
                package = self._built(url, partial(archives.unpack, file), wanted, python, lender)
        if wanted.name and package.name != wanted.name:
            raise OtherPackage(f"{where}: {url} holds the package {package.name}, and not {wanted.name}.")
        return replace(
            package,
            extras=bracketed(wanted.extras),
            content=digest(package.content, str(url)),
            url=str(url),
            asked_url=str(wanted.url),
        )

    def _built(
        self,
        url: DirectUrl,
        fill: Callable[[Path], None],
        wanted: FromUrl,
        python: Interpreter,
        lender: FindLender,
        missing: Sequence[str] = (),
    ) -> LocalPackage:
        def laid_out() -> Path:
            fill(top := Path(tempfile.mkdtemp(dir=self._scratch), "files"))
            top = top if url.is_git else archives.only_folder(top)
            if not any((top / url.subdirectory / name).is_file() for name in ("pyproject.toml", "setup.py")):
                raise CouldNotTell(
                    f"{url} has no pyproject.toml or setup.py. Name the folder that does with #subdirectory=FOLDER."
                )
            return top

        def top() -> Path:
            return self._folders.get(str(url), laid_out)

        def copy(folder: Path) -> BuildPlace:
            return BuildPlace(shutil.copytree(top(), folder, symlinks=True) / url.subdirectory)

        def date() -> datetime | None:
            return self._git.repository(url).date(url.revision) if url.is_git else None

        source = SourceTree(digest(str(url), *missing), str(url), lambda: top() / url.subdirectory, copy, date)
        try:
            return self._builder.wheel(source, python, lender, strict=wanted.is_probe)
        except DoesNotBuild as failure:  # As with a source distribution on an index, the input is not at fault.
            raise CouldNotTell(str(failure)) from None
