"""The package index: which releases there are, when they came out, and whether the index is healthy."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinproof.base.errors import CouldNotTell, InputError, Stopped, did_you_mean
from pinproof.base.memo import Memo
from pinproof.base.requirements import Range
from pinproof.system import index_pages
from pinproof.system.index_pages import Release

if TYPE_CHECKING:
    from requests import Response, Session


class PageNotFound(CouldNotTell):
    """The index answered 404."""


class Index:
    def __init__(self, url: str | None) -> None:
        self.url = url
        parts = urlsplit(url or "")
        # The URL without its credentials, so it is safe to show and to store. It is empty for the default index.
        self.public_url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._credentials = parts.username and (unquote(parts.username), unquote(parts.password or ""))
        self._secret = parts.password or parts.username
        self._pages: Memo[str, list[Release]] = Memo()
        self.stopped = threading.Event()

    def redact(self, text: str) -> str:
        text = re.sub(r"(?<=://)[^/\s]*@", "", text)
        return text.replace(self._secret, "****").replace(unquote(self._secret), "****") if self._secret else text

    def releases(self, name: str) -> list[Release]:
        """Every release, oldest version first, yanked ones and pre-releases included."""
        return self._pages.get(name, lambda: self.fetch(name))

    def named_releases(self, name: str, where: str, known: Iterable[str] = ()) -> list[Release]:
        """Like `releases`, for a name that the user typed. If the index is healthy, a 404 means a misspelt name."""
        try:
            return self.releases(name)
        except PageNotFound:
            if not self._is_healthy():
                raise
            hint = did_you_mean(name, set(known) - {name}) or "Check its spelling."
            raise InputError(f"{where}: the index has no package {name!r}. {hint}") from None

    def release(self, name: str, version: str) -> Release | None:
        wanted = SpecifierSet(f"=={version}", prereleases=True)
        return next((release for release in self.releases(name) if wanted.contains(release.version)), None)

    def matching(self, name: str, wanted: Range, where: str, known: Iterable[str] = ()) -> list[str]:
        """The versions that a range stands for. Like an installer, it passes over yanked releases."""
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
        """Ask the index now, whatever it said earlier. A fault that outlasts the retries raises CouldNotTell."""
        subject = f"the index, asked for {name},"
        try:
            answer = self._request("GET", f"{canonicalize_name(name)}/")
            if not answer.ok:
                kind = PageNotFound if answer.status_code == 404 else CouldNotTell
                raise kind(f"{subject} answered {answer.status_code} {answer.reason}")
            if releases := index_pages.parse(name, answer.content, answer.headers.get("Content-Type", "")):
                return releases
            problem = "sent a page with no releases, such as a login page"
        except OSError as error:  # All of requests' errors are of this kind.
            cause = re.search(r"\[Errno -?\d+\] ([\w ]+)", str(error))
            problem = f"could not be reached: {cause[1] if cause else self.redact(str(error))}"
        except ValueError as error:
            problem = f"sent something that is no package page: {self.redact(str(error))[:200]}"
        raise CouldNotTell(f"{subject} {problem}")

    @cached_property
    def _session(self) -> Session:
        # These imports are slow, and a run whose cells are all locked and installed never needs them.
        import requests.adapters
        from urllib3 import Retry

        transient = (408, 429, *range(500, 600))
        retry = Retry(3, backoff_factor=0.7, status_forcelist=transient, raise_on_status=False, retry_after_max=60)
        session = requests.Session()
        session.auth = self._credentials or None
        session.headers["Accept"] = f"{index_pages.JSON_TYPE}, text/html;q=0.1"
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        return session

    def _request(self, method: str, page: str) -> Response:
        """Make the request in a daemon thread, so that Ctrl-C need not wait for a stalled server or for a retry."""
        from requests.exceptions import ChunkedEncodingError

        url = f"{(self.public_url or _default_url()).rstrip('/')}/{page}"
        trusted = os.environ.get("SSL_CERT_FILE") or True  # uv trusts the same certificates.
        answer: Future[Response] = Future()

        def ask(tries: int) -> None:
            try:
                answer.set_result(self._session.request(method, url, verify=trusted, timeout=60))
            except Exception as error:
                # urllib3's retries end when the headers arrive, so they miss a page that is cut short.
                if tries > 1 and isinstance(error, ChunkedEncodingError):
                    return ask(tries - 1)
                answer.set_exception(error)

        threading.Thread(target=ask, args=(4,), daemon=True).start()
        while not self.stopped.is_set():
            with contextlib.suppress(TimeoutError):
                return answer.result(0.1)
        raise Stopped

    def _is_healthy(self) -> bool:
        with contextlib.suppress(OSError):
            return any(self._request("HEAD", page).ok for page in ("pytest/", ""))
        return False


def _default_url() -> str:
    import pypi_simple

    return pypi_simple.PYPI_SIMPLE_ENDPOINT
