"""Puts the files of a dependent from an index or a URL into the cache."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from packaging.specifiers import SpecifierSet

from pinproof.base.dependencies import FromIndex
from pinproof.base.direct_url import DirectUrl
from pinproof.base.errors import CouldNotTell, InputError
from pinproof.base.files import digest, remove_tree, write_atomically
from pinproof.plan.lock_request import AsOf
from pinproof.search.releases import releases
from pinproof.system import downloads
from pinproof.system.git import Git
from pinproof.system.index import Index
from pinproof.system.index_pages import Release


class Fetcher:
    def __init__(self, index: Index, git: Git, as_of: AsOf) -> None:
        self._index, self._git, self._as_of = index, git, as_of

    def fetch(self, wanted: FromIndex | DirectUrl) -> tuple[Path, str]:
        """Return the project's folder, and the release or the commit that it holds."""
        if isinstance(wanted, FromIndex):
            release = self._newest(wanted)
            return self._sdist(release), release.version
        top, version = self._commit(wanted) if wanted.is_git else (self._archive(wanted), "")
        if not (top / wanted.subdirectory).is_dir():
            raise InputError(f"{wanted.address} has no folder {wanted.subdirectory}")
        return top / wanted.subdirectory, version

    def _newest(self, wanted: FromIndex) -> Release:
        """The release that an installer would take."""
        self._index.named_releases(wanted.name, "it cannot be fetched")
        known = releases(self._index, wanted.name, as_of=self._as_of, also=["prerelease", "labelled"])
        matching = [wanted.exact] if wanted.exact else [*SpecifierSet(wanted.specifier).filter(known)]
        if release := matching and self._index.release(wanted.name, matching[-1]):
            return release
        raise InputError(f"no release matches {wanted}. {self._index.overview(wanted.name)}")

    def _sdist(self, release: Release) -> Path:
        file = next((each for each in release.files if not each.tags), None)
        if file is None:
            raise CouldNotTell("it has no source distribution, where its tests would be. Give its git URL instead")

        def fill(folder: Path) -> None:
            packed = folder.with_name(Path(file.name).name)
            write_atomically(packed, downloads.from_index(self._index, release, file))
            downloads.unpack(packed, folder)
            packed.unlink()

        return downloads.only_folder(self._kept(digest(release.page, file.name, file.sha256), fill))

    def _archive(self, url: DirectUrl) -> Path:
        file, matched = downloads.from_url(url, "DEPENDENT", self._git.cache, self._index.client)
        return downloads.only_folder(self._kept(digest(matched), partial(downloads.unpack, file)))

    def _commit(self, url: DirectUrl) -> tuple[Path, str]:
        repository = self._git.repository(url)
        commit = repository.commit(url.revision)
        return self._kept(digest(url.address, commit), partial(repository.check_out, commit)), commit[:12]

    def _kept(self, key: str, fill: Callable[[Path], None]) -> Path:
        """The folder gets its name only once it is whole, so a run that was killed leaves no half of it."""
        cache = self._git.cache
        folder = cache.entry(cache.sources, f"dependent-{key}") / "files"
        with cache.claim(f"fetch-{key}", until=self._git.processes.stopped):
            if not folder.exists():
                remove_tree(draft := folder.with_name("draft"))
                draft.mkdir(parents=True)
                fill(draft)
                draft.rename(folder)
        return folder
