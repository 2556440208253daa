"""The address of a package that does not come from an index: a git repository, or an archive with a hash."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from pinproof.base.errors import InputError

# The algorithms that are strong enough to stand for a file's content.
ALGORITHMS = ("sha256", "sha384", "sha512")
_GIT_SCHEMES = ("https", "http", "ssh", "file", "git")


@dataclass(frozen=True)
class DirectUrl:
    # Where it lies, without credentials. An archive's query is left out too, since signed links keep theirs there.
    address: str
    is_git: bool
    # A branch, a tag or a commit. It is empty for the default branch.
    revision: str = ""
    subdirectory: str = ""
    # An archive must have one of these, each as in `sha256:9f86...`.
    hashes: frozenset[str] = frozenset()
    # The address as it was written. Only the request itself may use it.
    private: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        """The form that pip and uv read, which is safe to show and to store."""
        parts = [f"subdirectory={quote(self.subdirectory)}"] if self.subdirectory else []
        parts += [each.replace(":", "=") for each in sorted(self.hashes)]
        revision = f"@{quote(self.revision, safe='/+')}" if self.revision else ""
        return "git+" * self.is_git + self.address + revision + (f"#{'&'.join(parts)}" if parts else "")


class UrlPin(str):
    """What a search pins a package from git or a URL to, in the place of a version: an address that cannot move."""


def is_url(text: str) -> bool:
    """Whether a requirement, as the user wrote it, holds an address."""
    return "://" in text


def path_of(file_url: str) -> Path:
    return Path(unquote(urlsplit(file_url).path))


def brief(text: str) -> str:
    """Shorten the commits and hashes in a text, as git does."""
    return re.sub(r"(?<=[@=])([0-9a-f]{12})[0-9a-f]{28,}", r"\1", text)


def releases_among(pins: Mapping[str, str]) -> dict[str, str]:
    return {name: version for name, version in pins.items() if not isinstance(version, UrlPin)}


def parse(text: str, where: str) -> DirectUrl:
    """No message shows the text, which may hold a password."""
    try:
        parts = urlsplit(text.removeprefix("git+"))
        is_whole = parts.port != 0 and bool(parts.hostname or parts.scheme == "file")
    except ValueError:
        is_whole = False
    if not is_whole or re.search(r"[\x00-\x20]", text):
        raise InputError(
            f"{where}: this is not a URL. Write it like 'NAME @ git+https://example.org/repo@v1.0', "
            "and percent-encode any space, and any / or # in a password."
        )
    is_git, fields = text.startswith("git+"), parse_qsl(parts.fragment)
    if parts.scheme not in (_GIT_SCHEMES if is_git else ("https", "http")):
        raise InputError(
            f"{where}: a package can come from git+https, git+ssh, git+file or https, and not from "
            f"{'git+' * is_git}{parts.scheme}. Download it, and give its path."
        )
    path, _, revision = parts.path.rpartition("@") if is_git and "@" in parts.path else (parts.path, "", "")
    if re.search(r"^[-+]|[\x00-\x20:*~^]", revision := unquote(revision)):
        raise InputError(f"{where}: what follows the @ is not the name of a branch, a tag or a commit.")
    subdirectory = PurePosixPath(dict(fields).get("subdirectory", ""))
    if subdirectory.is_absolute() or ".." in subdirectory.parts:
        raise InputError(f"{where}: the subdirectory {subdirectory} lies outside of the package's files.")
    user, _, host = parts.netloc.rpartition("@")
    # With ssh the user, as in `git@`, is part of the address and no secret.
    place = f"{user.partition(':')[0]}@{host}" if user and parts.scheme == "ssh" else host
    return DirectUrl(
        address=f"{parts.scheme}://{place}{path}",
        is_git=is_git,
        revision=revision,
        subdirectory="/".join(subdirectory.parts),
        hashes=frozenset(f"{key}:{value.lower()}" for key, value in fields if key in ALGORITHMS and not is_git),
        private=parts._replace(path=path, fragment="").geturl(),
    )


def of_git(repository: str, revision: str = "", subdirectory: str = "") -> str:
    """The URL for what Poetry and uv write as a table. They also take ssh's short form, git@host:path."""
    repository = re.sub(r"^([\w.-]+@[\w.-]+):/?(?!/)", r"ssh://\1/", repository.removeprefix("git+"))
    return within(f"git+{repository}" + (f"@{quote(revision)}" if revision else ""), subdirectory)


def within(url: str, subdirectory: str) -> str:
    return f"{url}{'&' if '#' in url else '#'}subdirectory={quote(subdirectory)}" if subdirectory else url
