"""The package index: which releases there are, when they came out, and whether the index is healthy."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from pinproof import manifest, project
from pinproof.errors import CouldNotTell, InputError, suggest
from pinproof.files import read_text
from pinproof.memo import Memo
from pinproof.requirements import Range, satisfies

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_PAUSES = (0.3, 1.0, 3.0)


class NotFound(CouldNotTell):
    """The index answered 404."""


@dataclass(frozen=True)
class File:
    # Empty for a source distribution.
    tags: frozenset[Tag]
    size: int
    sha256: str | None


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    uploaded: datetime | None
    # Why it was yanked; "" if no reason was given; None if it was not.
    yanked: str | None
    files: tuple[File, ...]

    def file_for(self, tags: frozenset[Tag]) -> File | None:
        """A wheel for a platform, or else the source."""
        wheels = [file for file in self.files if file.tags & tags]
        return next(iter(wheels or [file for file in self.files if not file.tags]), None)


def configured_url(given: str | None) -> str | None:
    """--index-url, else uv's own setting, else None for the default. Parent folders have no say."""
    url = given or os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or _from_uv_settings()
    if url is None:
        return None
    url = re.sub(r"^[\w.-]+=", "", url)  # uv allows NAME=URL.
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", url) or "@" in parts.path + parts.query + parts.fragment:
        # The URL stays out of the message: in a malformed one, the password could be anywhere.
        raise InputError(
            "The index URL (--index-url, or uv's setting) is malformed. Write it like "
            "https://user:password@host/simple, with special characters percent-encoded."
        )
    return url.rstrip("/")


def _from_uv_settings() -> str | None:
    root = project.current().root
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    for path in (root / "uv.toml", root / "pyproject.toml", user / "uv/uv.toml", Path("/etc/uv/uv.toml")):
        if path.is_file():
            settings = manifest.load_toml(read_text(path), path)
            if path.name == "pyproject.toml":
                settings = project.tool_table(settings, "uv") or {}
            defaults = [entry.get("url") for entry in settings.get("index", []) if entry.get("default")]
            for url in (*defaults, settings.get("pip", {}).get("index-url"), settings.get("index-url")):
                if url:
                    return str(url)
    return None


class Index:
    def __init__(self, url: str | None) -> None:
        self.url = url
        parts = urlsplit(url or "")
        # Safe to show and to store. Empty for the default index.
        self.public_url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._credentials = parts.username and (unquote(parts.username), unquote(parts.password or ""))
        self._secret = parts.password or parts.username
        self._pages: Memo[str, list[Release]] = Memo()

    def redact(self, text: str) -> str:
        text = re.sub(r"(?<=://)[^/\s]*@", "", text)
        return text.replace(self._secret, "****").replace(unquote(self._secret), "****") if self._secret else text

    def releases(self, name: str) -> list[Release]:
        """Every release, oldest version first, yanked ones and pre-releases included."""
        return self._pages.get(name, lambda: self.fetch(name))

    def named_releases(self, name: str, where: str, known: Iterable[str] = ()) -> list[Release]:
        """As `releases`, for a name that the user typed: on a healthy index, a 404 is a misspelling."""
        try:
            return self.releases(name)
        except NotFound:
            if not self._is_healthy():
                raise
            others = set(known) - {name}
            hint = suggest(name, others) if others else ""
            hint = hint if hint.startswith("Did") else "Check its spelling."
            raise InputError(f"{where}: the index has no package {name!r}. {hint}") from None

    def release(self, name: str, version: str) -> Release | None:
        matching = [release for release in self.releases(name) if satisfies(release.version, f"=={version}")]
        return matching[0] if matching else None

    def matching(self, name: str, wanted: Range, where: str, known: Iterable[str] = ()) -> list[str]:
        """The versions that a range stands for. Like an installer, it passes over yanked releases."""
        from packaging.specifiers import SpecifierSet

        releases = [release.version for release in self.named_releases(name, where, known) if release.yanked is None]
        versions = list(SpecifierSet(wanted.specifier).filter(releases))
        if not versions:
            raise InputError(f"{where}: no release of {name} matches {wanted.specifier!r}. {self.overview(name)}")
        if wanted.take == "minor":
            return list({(Version(v).major, Version(v).minor): v for v in versions}.values())
        return versions

    def overview(self, name: str) -> str:
        versions = [release.version for release in self.releases(name)]
        return f"The index has {', '.join(versions if len(versions) <= 9 else [versions[0], '...', *versions[-8:]])}."

    def fetch(self, name: str) -> list[Release]:
        """Ask the index now. Transient faults are retried; any other raises CouldNotTell."""
        import pypi_simple
        import requests

        said = f"the index, asked for {name},"
        for pause in (*_PAUSES, None):
            try:
                with pypi_simple.PyPISimple(self._endpoint(), auth=self._credentials or None) as client:
                    releases = _releases(name, client.get_project_page(name, timeout=60).packages)
                if not releases:
                    raise CouldNotTell(f"{said} sent a page with no releases, such as a login page")
                return releases
            except pypi_simple.NoSuchProjectError:
                raise NotFound(f"{said} answered 404 Not Found") from None
            except requests.HTTPError as error:
                status = error.response.status_code
                problem = f"{said} answered {status} {error.response.reason}"
                if status < 500 and status not in (408, 429):
                    raise CouldNotTell(problem) from None
            except requests.RequestException as error:
                cause = re.search(r"\[Errno -?\d+\] ([\w ]+)", str(error))
                problem = f"{said} could not be reached: {cause[1] if cause else self.redact(str(error))}"
            except (ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
                problem = f"{said} sent something that is no package page: {self.redact(str(error))[:200]}"
            if pause:
                time.sleep(pause)
        raise CouldNotTell(problem)

    def _endpoint(self) -> str:
        import pypi_simple

        return self.public_url or pypi_simple.PYPI_SIMPLE_ENDPOINT

    def _is_healthy(self) -> bool:
        import requests

        for page in ("pytest/", ""):
            try:
                url = f"{self._endpoint().rstrip('/')}/{page}"
                if requests.head(url, auth=self._credentials or None, timeout=60, allow_redirects=True).ok:
                    return True
            except requests.RequestException:
                break
        return False


def _releases(name: str, packages: list[DistributionPackage]) -> list[Release]:
    grouped: dict[Version, list[tuple[DistributionPackage, frozenset[Tag]]]] = {}
    for package in packages:
        try:
            if package.package_type == "wheel":
                _, version, _, tags = parse_wheel_filename(package.filename)
                grouped.setdefault(version, []).append((package, tags))
            elif package.package_type == "sdist":
                grouped.setdefault(Version(package.version or ""), []).append((package, frozenset()))
        except (InvalidVersion, InvalidWheelFilename):
            continue  # No installer can use it either.
    releases = []
    for version, entries in sorted(grouped.items()):
        times = [package.upload_time.astimezone(UTC) for package, _ in entries if package.upload_time]
        yanked = (entries[0][0].yanked_reason or "") if all(package.is_yanked for package, _ in entries) else None
        files = tuple(File(tags, package.size or 0, package.digests.get("sha256")) for package, tags in entries)
        releases.append(Release(name, str(version), min(times, default=None), yanked, files))
    return releases
