"""The user's own package (`--with .`), built into a wheel and identified by a digest of that wheel's content."""

import hashlib
import re
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from packaging.metadata import parse_email
from packaging.utils import canonicalize_name

from pinproof.base.dependencies import FromPath
from pinproof.base.errors import InputError
from pinproof.base.files import digest, file_digest, source_files, write_atomically
from pinproof.base.memo import Memo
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
    requires: tuple[str, ...]

    @property
    def requirement(self) -> str:
        return f"{self.name}{self.extras} @ {self.wheel.as_uri()}"


class LocalPackages:
    def __init__(self, uv: Uv, cache: Cache, scratch: Path) -> None:
        self._uv = uv
        self._cache = cache
        self._scratch = scratch
        self._built: Memo[tuple[FromPath, str], LocalPackage] = Memo()

    def get(self, wanted: FromPath, python: Interpreter) -> LocalPackage:
        return self._built.get((wanted, python.key), lambda: self._prepare(wanted.path, wanted.extras, python))

    def _prepare(self, path: Path, extras: str, python: Interpreter) -> LocalPackage:
        # setuptools would pack what an earlier build left in build/, deleted modules included.
        files = source_files(path, follow_links=True)
        files = [file for file in files if file.relative_to(path).parts[:1] not in (("build",), ("dist",))]
        # Tools such as setuptools-scm take the version from git.
        history = [path / ".git/HEAD", path / ".git/packed-refs", *sorted(path.glob(".git/refs/**/*"))]
        key = digest(python.key, [(str(file.relative_to(path)), file_digest(file)) for file in files + history])
        folder = self._cache.wheels / key
        with self._cache.claim(f"wheel-{key}", until=self._uv.processes.stopped):
            for wheel in folder.glob("*.whl"):
                try:
                    return _describe(wheel, extras)
                except (zipfile.BadZipFile, OSError, LookupError):
                    wheel.unlink()
            with tempfile.TemporaryDirectory(dir=self._scratch) as work:
                built = path if path.is_file() else self._build(path, files, python, Path(work))
                write_atomically(folder / built.name, built.read_bytes())
            try:
                return _describe(folder / built.name, extras)
            except (zipfile.BadZipFile, LookupError) as error:
                raise InputError(f"{path} is not a usable wheel: {error}.") from None

    def _build(self, project: Path, files: list[Path], python: Interpreter, work: Path) -> Path:
        """Build from a copy, so that the build leaves nothing in the user's folder."""
        source = work / "source"
        for file in files:
            (source / file.relative_to(project)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, source / file.relative_to(project))
        if (project / ".git").exists():
            (source / ".git").symlink_to(project / ".git")
        try:
            self._uv.build_wheel(source, python.path, work / "out")
        except UvFailed as error:
            output = error.output.replace(str(source), str(project))
            if fault := project_fault(output):
                raise InputError(f"{project} does not build on Python {python.version}: {fault}") from None
            raise UvFailed(f"build {project.name}", output) from None
        return next((work / "out").glob("*.whl"))


def _describe(wheel: Path, extras: str) -> LocalPackage:
    with zipfile.ZipFile(wheel) as archive:
        names = sorted(archive.namelist())
        executable = sorted(entry.filename for entry in archive.infolist() if entry.external_attr >> 16 & 0o100)
        content = digest([(name, hashlib.sha256(archive.read(name)).hexdigest()) for name in names], executable)
        listed = [name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        metadata, _ = parse_email(archive.read(listed[0]))
    requires = tuple(metadata.get("requires_dist", ()))
    return LocalPackage(canonicalize_name(metadata["name"]), metadata["version"], extras, wheel, content, requires)
