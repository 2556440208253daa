"""The files of a release on an index, for the rare case in which pinproof and not uv has to fetch one."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from packaging.version import Version

from pinproof.base.errors import CouldNotTell
from pinproof.base.files import read_bytes
from pinproof.base.sources import IndexSource
from pinproof.system import index_pages
from pinproof.system.index import Index
from pinproof.system.index_pages import Link, Release


@dataclass(frozen=True)
class PublishedFile:
    link: Link
    # The index whose page lists it.
    source: IndexSource

    @property
    def is_wheel(self) -> bool:
        return self.link.filename.endswith(".whl")


def files_of(index: Index, release: Release) -> list[PublishedFile]:
    source = next(each for each in index.sources_of(release.name) if index.recorded(each) == release.index)
    try:
        page = index.page(source, release.name)
        if page.status >= 400:
            raise CouldNotTell(f"the index, asked for {release.name}, answered {page.status} {page.reason}")
        links = index_pages.links_on(page.body, page.content_type, release.name, Version(release.version))
    except (OSError, ValueError) as error:
        raise CouldNotTell(f"the index's page for {release.name} could not be read ({type(error).__name__})") from None
    return [PublishedFile(Link(each.filename, urljoin(page.url, each.url), each.hashes), source) for each in links]


def download(index: Index, file: PublishedFile) -> bytes:
    """The index's credentials are sent only to its own host."""
    name, place = file.link.filename, IndexSource(file.link.url.partition("#")[0])
    if file.source.is_local and place.is_local:
        content = read_bytes(Path(unquote(urlsplit(place.url).path)))
    else:
        try:
            answer = index.client.request("GET", place, "", index.login(place))
        except OSError as error:
            # The text of a failed request repeats the address, whose query may hold a token.
            cause = error if type(error) in (OSError, TimeoutError) else type(error).__name__
            raise CouldNotTell(f"{name} could not be downloaded: {cause}") from None
        if answer.status >= 400:
            raise CouldNotTell(f"the index, asked for {name}, answered {answer.status} {answer.reason}")
        content = answer.body
    found = hashlib.sha256(content).hexdigest()
    if found != file.link.hashes.get("sha256", found).lower():
        raise CouldNotTell(f"{name} does not have the hash that the index gives for it")
    return content
