"""Wheels and source archives that lie behind a URL. Each is downloaded once, and must have the hash that was given."""

import hashlib
import os
import shutil
import tarfile
import threading
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from pinproof.base import limits
from pinproof.base.direct_url import ALGORITHMS, DirectUrl
from pinproof.base.errors import CouldNotTell, InputError, Stopped
from pinproof.base.files import digest
from pinproof.system.cache import Cache
from pinproof.system.index_client import trusting_session

# A file that was given without a hash is read in order to name its hash, unless it is larger than this.
_CHEAP_BYTES = 50 * 10**6


def download(url: DirectUrl, where: str, cache: Cache, stopped: threading.Event) -> tuple[Path, str]:
    """Return the file, and the one of the URL's hashes that it has."""
    hashes = sorted(each for each in url.hashes if each.partition(":")[0] in ALGORITHMS)
    if not hashes:
        raise InputError(
            f"{where}: what lies behind {url.address} can change, so it needs a hash. "
            f"Add #sha256={_cheap_hash(url, stopped) or 'HASH'} to the URL."
        )
    name = Path(unquote(url.address)).name or "archive"
    paths = {each: cache.entry(cache.sources, digest(url.address, each)) / name for each in hashes}
    with cache.claim(f"fetch-{digest(url.address)}", until=stopped):
        for expected, path in paths.items():
            if path.is_file() and _hash(path, expected) == expected:
                return path, expected
        draft = paths[hashes[0]].with_name("download.part")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.writelines(_pieces(url, stopped))
            found = {_hash(draft, each) for each in hashes}
            if not (matched := min(found & url.hashes, default=None)):
                raise CouldNotTell(f"{url.address} has the hash {min(found)}, and {where} expects {hashes[0]}")
            paths[matched].parent.mkdir(exist_ok=True)
            return draft.replace(paths[matched]), matched
        finally:
            draft.unlink(missing_ok=True)


def unpack(file: Path, folder: Path) -> None:
    try:
        if zipfile.is_zipfile(file):
            shutil.unpack_archive(file, folder, "zip")
        else:
            with tarfile.open(file) as archive:
                # Python before 3.11.4, as on Debian 12, has no filters. The archive is code that will run anyway.
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(folder)
    except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"{file.name} is neither a wheel nor an archive of source code: {error}") from None


def only_folder(top: Path) -> Path:
    """An archive has its files in one folder, which is named for the release."""
    return inside[0] if len(inside := list(top.iterdir())) == 1 and inside[0].is_dir() else top


def _hash(path: Path, like: str) -> str:
    algorithm = like.partition(":")[0]
    with path.open("rb") as file:
        return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"


def _cheap_hash(url: DirectUrl, stopped: threading.Event) -> str | None:
    found, size = hashlib.sha256(), 0
    try:
        for piece in _pieces(url, stopped):
            found.update(piece)
            if (size := size + len(piece)) > _CHEAP_BYTES:
                return None
    except CouldNotTell:
        return None
    return found.hexdigest()


def _pieces(url: DirectUrl, stopped: threading.Event) -> Iterator[bytes]:
    # This import is slow, and a run that has its files never needs it.
    import urllib3

    limit = limits.FETCH_SECONDS
    deadline, patience = time.monotonic() + limit.value(), min(60, limit.value())
    session, headers = trusting_session(os.environ), {"Accept-Encoding": "identity"}
    try:
        with session, session.get(url.private, headers=headers, stream=True, timeout=patience) as answer:
            if not answer.ok:
                raise CouldNotTell(f"{url.address} answered {answer.status_code} {answer.reason}")
            while piece := answer.raw.read1(2**20):
                if stopped.is_set():
                    raise Stopped
                if time.monotonic() > deadline:
                    raise CouldNotTell(f"{url.address} took over {limit.value()} s. {limit.variable} gives it longer.")
                yield piece
    except (OSError, urllib3.exceptions.HTTPError) as error:
        # The error's own text repeats the query, which may hold a token.
        raise CouldNotTell(f"{url.address} could not be downloaded ({type(error).__name__})") from None
