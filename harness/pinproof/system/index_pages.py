"""Parses an index's page into a package's releases, without using the network.

A page can list 10,000 files, so the JSON form is decoded straight into the few fields that are used.
"""

import contextlib
import html
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec
from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinproof.base.sources import IndexSource

if TYPE_CHECKING:
    import pypi_simple

JSON_TYPE = "application/vnd.pypi.simple.v1+json"
_WHEEL = re.compile(r"([^-]+)-([^-]+)(?:-\d[^-]*)?-([^-]+-[^-]+-[^-]+)\.whl")
_SOURCE = re.compile(r"(.+)\.(?:tar(?:\.(?:gz|bz2|lz|lzma|xz|zst))?|tbz|tgz|tlz|txz|zip)")
_tags, _canonical = cache(parse_tag), cache(canonicalize_name)


class ReleaseFile(msgspec.Struct, frozen=True, gc=False):
    # Empty for a source distribution.
    tags: frozenset[Tag]
    size: int


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    uploaded: datetime | None
    # Why it was yanked; "" if no reason was given; None if it was not.
    yanked: str | None
    files: tuple[ReleaseFile, ...]
    # The address of the index that has it. It is empty for the default index.
    index: str = ""

    def file_for(self, tags: frozenset[Tag]) -> ReleaseFile | None:
        """A wheel for a platform, or else the source."""
        wheels = [file for file in self.files if file.tags & tags]
        return next(iter(wheels or [file for file in self.files if not file.tags]), None)


class ListedFile(msgspec.Struct, rename="kebab", gc=False):
    filename: str
    size: int | None = None
    upload_time: datetime | None = None
    yanked: bool | str | None = False


class _JsonPage(msgspec.Struct):
    files: list[ListedFile]


class Link(msgspec.Struct, frozen=True):
    """Where a file lies. Few commands need this, so it is no part of `ListedFile`."""

    filename: str
    url: str
    hashes: dict[str, str] = {}


class _JsonLinks(msgspec.Struct):
    files: list[Link]


def links_on(body: bytes, content_type: str, name: str, version: Version) -> list[Link]:
    """The files of one release. Their addresses may be relative to the page's."""
    if "json" in content_type:
        links = msgspec.json.decode(body, type=_JsonLinks).files
    else:
        urls = (anchor.url for anchor in _anchors(body))
        links = [Link(_file_name(url), url, dict(parse_qsl(urlsplit(url).fragment))) for url in urls]

    def is_wanted(link: Link) -> bool:
        with contextlib.suppress(ValueError):
            return _version_and_tags(name, link.filename)[0] == version
        return False

    return list(filter(is_wanted, links))


def files_on(body: bytes, content_type: str) -> list[ListedFile]:
    """Raise ValueError if the body is not a page of files."""
    return msgspec.json.decode(body, type=_JsonPage).files if "json" in content_type else _from_html(body)


def read_local(address: str, flat: bool) -> tuple[int, str, str, bytes]:
    """The status, reason, content type and body that a server would give for a page of an index on the disk."""
    path = _path(address)
    if flat and path.is_dir():
        links = (f'<a href="{file.as_uri()}">{html.escape(file.name)}</a>' for file in path.iterdir())
        return 200, "OK", "text/html", os.fsencode("".join(links))
    if not flat and path.parent.is_dir() and not (path / "index.html").exists():
        return 404, "Not Found", "", b""
    return 200, "OK", "text/html", (path if flat else path / "index.html").read_bytes()


def looks_flat(index: IndexSource) -> bool:
    """uv.lock gives the address of a `--find-links` page or folder just as it gives an index's."""
    if index.is_local and (folder := _path(index.address)).is_dir():
        return any(_WHEEL.fullmatch(name) or _SOURCE.fullmatch(name) for name in os.listdir(folder))
    return index.address.endswith(".html")


def _path(address: str) -> Path:
    return Path(unquote(urlsplit(address).path))


def releases_among(name: str, listed: list[ListedFile], index: str = "") -> list[Release]:
    """A package's releases, oldest version first."""
    grouped: dict[Version, list[tuple[ListedFile, frozenset[Tag]]]] = {}
    for entry in listed:
        try:
            version, tags = _version_and_tags(name, entry.filename)
        except ValueError:
            continue  # An installer would also skip a file whose name it cannot parse.
        grouped.setdefault(version, []).append((entry, tags))
    return [_release(name, version, grouped[version], index) for version in sorted(grouped)]


def _anchors(body: bytes) -> "list[pypi_simple.Link]":
    import pypi_simple

    try:
        return pypi_simple.RepositoryPage.from_html(body).links
    except pypi_simple.UnsupportedRepoVersionError as error:
        raise ValueError(str(error)) from None


def _file_name(url: str) -> str:
    """uv takes the name from the address too. On a flat page, a link's text may have folders in it."""
    return unquote(urlsplit(url).path.rpartition("/")[2])


def _from_html(body: bytes) -> list[ListedFile]:
    return [
        ListedFile(
            filename=_file_name(link.url),
            upload_time=datetime.fromisoformat(time) if (time := link.get_str_attrib("data-upload-time")) else None,
            yanked="data-yanked" in link.attrs and (link.get_str_attrib("data-yanked") or True),
        )
        for link in _anchors(body)
    ]


def _version_and_tags(name: str, filename: str) -> tuple[Version, frozenset[Tag]]:
    if (wheel := _WHEEL.fullmatch(filename)) and _canonical(wheel[1]) == _canonical(name):
        return Version(wheel[2]), _tags(wheel[3])
    if source := _SOURCE.fullmatch(filename):
        # Old files spell the name with dashes, so only the name says where the version begins.
        for dash in re.finditer("-", source[1]):
            if canonicalize_name(source[1][: dash.start()]) == canonicalize_name(name):
                return Version(source[1][dash.end() :]), frozenset()
    raise InvalidVersion(filename)


def _release(name: str, version: Version, entries: list[tuple[ListedFile, frozenset[Tag]]], index: str) -> Release:
    times = [time.replace(tzinfo=time.tzinfo or UTC) for entry, _ in entries if (time := entry.upload_time)]
    reason = entries[0][0].yanked
    return Release(
        name=name,
        version=str(version),
        uploaded=min(times).astimezone(UTC) if times else None,
        yanked=(reason if isinstance(reason, str) else "") if all(entry.yanked for entry, _ in entries) else None,
        files=tuple(ReleaseFile(tags, entry.size or 0) for entry, tags in entries),
        index=index,
    )
