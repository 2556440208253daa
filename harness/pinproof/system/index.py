"""The package index: which releases there are, when they came out, and whether the index is healthy."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinproof.base.errors import CouldNotTell, InputError, Stopped, suggest
from pinproof.base.memo import Memo
from pinproof.base.requirements import Range
from pinproof.system import index_pages
from pinproof.system.index_pages import Release

if TYPE_CHECKING:
    from requests import Response

_PAUSES = (0.3, 1.0, 3.0)


class NotFound(CouldNotTell):
    """The index answered 404."""


class Index:
    def __init__(self, url: str | None) -> None:
        self.url = url
        parts = urlsplit(url or "")
        # Safe to show and to store. Empty for the default index.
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
        """Ask the index now. Transient faults are retried; any other raises CouldNotTell."""
        import requests

        said = f"the index, asked for {name},"
        for pause in (*_PAUSES, None):
            try:
                answer = self._request("GET", f"{canonicalize_name(name)}/")
                problem = f"{said} answered {answer.status_code} {answer.reason}"
                if answer.status_code == 404:
                    raise NotFound(problem)
                if answer.ok:
                    if releases := index_pages.parse(name, answer.content, answer.headers.get("Content-Type", "")):
                        return releases
                    raise CouldNotTell(f"{said} sent a page with no releases, such as a login page")
                if answer.status_code < 500 and answer.status_code not in (408, 429):
                    raise CouldNotTell(problem)
            except requests.RequestException as error:
                cause = re.search(r"\[Errno -?\d+\] ([\w ]+)", str(error))
                problem = f"{said} could not be reached: {cause[1] if cause else self.redact(str(error))}"
            except ValueError as error:
                problem = f"{said} sent something that is no package page: {self.redact(str(error))[:200]}"
            if pause:
                self.stopped.wait(pause)
        raise CouldNotTell(problem)

    def _request(self, method: str, page: str) -> Response:
        """In a thread that nobody waits for, since a read from a stalled server cannot be interrupted."""
        import requests

        url = f"{self._endpoint().rstrip('/')}/{page}"
        answer: Future[Response] = Future()

        def ask() -> None:
            try:
                answer.set_result(
                    requests.request(
                        method,
                        url,
                        auth=self._credentials or None,
                        headers={"Accept": f"{index_pages.JSON_TYPE}, text/html;q=0.1"},
                        verify=os.environ.get("SSL_CERT_FILE") or True,  # The same trust as uv's.
                        timeout=60,
                    )
                )
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        while not self.stopped.is_set():
            with contextlib.suppress(TimeoutError):
                return answer.result(0.1)
        raise Stopped

    def _endpoint(self) -> str:
        if self.public_url:
            return self.public_url
        import pypi_simple

        return pypi_simple.PYPI_SIMPLE_ENDPOINT

    def _is_healthy(self) -> bool:
        with contextlib.suppress(OSError):
            return any(self._request("HEAD", page).ok for page in ("pytest/", ""))
        return False
