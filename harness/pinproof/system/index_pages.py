"""Parses a project's page on the index into its releases, without using the network.

A page can list 10,000 files, so the JSON form is decoded straight into the few fields that are used.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import msgspec
from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

JSON_TYPE = "application/vnd.pypi.simple.v1+json"
_WHEEL = re.compile(r"[^-]+-([^-]+)(?:-\d[^-]*)?-([^-]+-[^-]+-[^-]+)\.whl")
_SOURCE = re.compile(r"(.+)\.(?:tar(?:\.(?:gz|bz2|lz|lzma|xz|zst))?|tbz|tgz|tlz|txz|zip)")
_tags = cache(parse_tag)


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

    def file_for(self, tags: frozenset[Tag]) -> ReleaseFile | None:
        """A wheel for a platform, or else the source."""
        wheels = [file for file in self.files if file.tags & tags]
        return next(iter(wheels or [file for file in self.files if not file.tags]), None)


class _ListedFile(msgspec.Struct, rename="kebab", gc=False):
    filename: str
    size: int | None = None
    upload_time: datetime | None = None
    yanked: bool | str | None = False


class _JsonPage(msgspec.Struct):
    files: list[_ListedFile]


def parse(name: str, body: bytes, content_type: str) -> list[Release]:
    """List the releases, oldest version first. Raise ValueError if the body is not a project's page."""
    listed = msgspec.json.decode(body, type=_JsonPage).files if "json" in content_type else _from_html(name, body)
    grouped: dict[Version, list[tuple[_ListedFile, frozenset[Tag]]]] = {}
    for entry in listed:
        try:
            version, tags = _version_and_tags(name, entry.filename)
        except ValueError:
            continue  # An installer would also skip a file whose name it cannot parse.
        grouped.setdefault(version, []).append((entry, tags))
    return [_release(name, version, grouped[version]) for version in sorted(grouped)]


def _from_html(name: str, body: bytes) -> list[_ListedFile]:
    import pypi_simple

    try:
        packages = pypi_simple.ProjectPage.from_html(name, body).packages
    except pypi_simple.UnsupportedRepoVersionError as error:
        raise ValueError(str(error)) from None
    return [_ListedFile(p.filename, p.size, p.upload_time, p.is_yanked and (p.yanked_reason or True)) for p in packages]


def _version_and_tags(name: str, filename: str) -> tuple[Version, frozenset[Tag]]:
    if wheel := _WHEEL.fullmatch(filename):
        return Version(wheel[1]), _tags(wheel[2])
    if source := _SOURCE.fullmatch(filename):
        # Old files spell the name with dashes, so only the name says where the version begins.
        for dash in re.finditer("-", source[1]):
            if canonicalize_name(source[1][: dash.start()]) == canonicalize_name(name):
                return Version(source[1][dash.end() :]), frozenset()
    raise InvalidVersion(filename)


def _release(name: str, version: Version, entries: list[tuple[_ListedFile, frozenset[Tag]]]) -> Release:
    times = [time.replace(tzinfo=time.tzinfo or UTC) for entry, _ in entries if (time := entry.upload_time)]
    reason = entries[0][0].yanked
    return Release(
        name=name,
        version=str(version),
        uploaded=min(times).astimezone(UTC) if times else None,
        yanked=(reason if isinstance(reason, str) else "") if all(entry.yanked for entry, _ in entries) else None,
        files=tuple(ReleaseFile(tags, entry.size or 0) for entry, tags in entries),
    )
