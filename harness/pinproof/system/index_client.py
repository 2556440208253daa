"""pinproof's own requests to indexes. They use the credentials and the certificates that uv's do."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import warnings
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pinproof.base import limits
from pinproof.base.errors import Stopped
from pinproof.base.memo import Memo
from pinproof.base.secrets import Secrets, without_logins
from pinproof.base.sources import IndexSource, public_url
from pinproof.system import credentials, index_pages
from pinproof.system.credentials import Login

if TYPE_CHECKING:
    from ssl import SSLContext

    from requests import Session


@dataclass(frozen=True)
class Page:
    status: int
    reason: str
    content_type: str
    body: bytes
    # Its address after any redirect, which is where its relative links start.
    url: str


class IndexClient:
    def __init__(self, settings: Mapping[str, str]) -> None:
        """`settings` are uv's variables, as far as files and another machine have set them."""
        self.variables = {**os.environ, **settings}
        self.stopped = threading.Event()
        self._logins: Memo[IndexSource, Login | None] = Memo()
        self._secrets = Secrets({})
        self._guard = threading.Lock()

    def login(self, index: IndexSource) -> Login | None:
        def find() -> Login | None:
            login = credentials.find_login(index, self.variables)
            with self._guard:
                self._secrets.learn([("index", index.location), ("password", login[1] or login[0] if login else "")])
            return login

        return self._logins.get(index, find)

    def redact(self, text: str) -> str:
        return self._secrets.mask(without_logins(text))

    def request(self, method: str, index: IndexSource, path: str, login: Login | None) -> Page:
        """Make the request in a daemon thread, so that neither Ctrl-C nor the deadline waits for a slow server.

        A socket's own timeout is not enough: it begins anew with each byte. Any failure is an OSError.
        """
        from requests.exceptions import ChunkedEncodingError

        url = (index.location or public_url()) + path
        seconds = limits.REQUEST_SECONDS.value()
        deadline = time.monotonic() + seconds
        answer: Future[Page] = Future()

        def ask(tries: int) -> None:
            try:
                answer.set_result(self._read(method, url, login, deadline))
            except Exception as error:
                # urllib3's retries end when the headers arrive, so they miss a page that is cut short.
                if tries > 1 and isinstance(error, ChunkedEncodingError):
                    return ask(tries - 1)
                answer.set_exception(error)

        threading.Thread(target=ask, args=(4,), daemon=True).start()
        while time.monotonic() < deadline:
            if self.stopped.is_set():
                raise Stopped
            with contextlib.suppress(TimeoutError):
                return answer.result(0.1)
        raise TimeoutError(f"no whole answer came in {seconds} s. {limits.REQUEST_SECONDS.variable} gives it longer.")

    def _read(self, method: str, url: str, login: Login | None, deadline: float) -> Page:
        body, most = bytearray(), limits.INPUT_BYTES.value()
        options: dict[str, Any] = {"timeout": limits.REQUEST_SECONDS.value(), "verify": not self._is_insecure(url)}
        with self._session.request(method, url, auth=login, stream=True, **options) as response:
            for piece in response.iter_content(2**16):
                body += piece
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > most:
                    raise OSError(f"its answer is larger than {limits.INPUT_BYTES.variable} allows")
        kind = response.headers.get("Content-Type", "")
        return Page(response.status_code, response.reason, kind, bytes(body), response.url)

    def _is_insecure(self, url: str) -> bool:
        parts = urlsplit(url)
        names = {"*", parts.hostname, parts.netloc, f"{parts.hostname}:{parts.port or 443}"}
        hosts = self.variables.get("UV_INSECURE_HOST", "").split()
        return any(host.removeprefix("https://").rstrip("/") in names for host in hosts)

    @cached_property
    def _session(self) -> Session:
        session = trusting_session(self.variables, retries=3)
        session.headers["Accept"] = f"{index_pages.JSON_TYPE}, text/html;q=0.1"
        return session


def trusting_session(variables: Mapping[str, str], retries: int = 0) -> Session:
    """A session with the certificates that these variables give to uv."""
    # These imports are slow, and a run whose cells are all locked and installed never needs them.
    import requests.adapters
    from urllib3 import Retry
    from urllib3.exceptions import InsecureRequestWarning

    trusted = _trusted_certificates(variables)

    class Adapter(requests.adapters.HTTPAdapter):
        def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
            host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
            return host, {**pool, "ssl_context": trusted} if verify and trusted else pool

    # Only a host that the user has declared insecure can cause this warning.
    warnings.simplefilter("ignore", InsecureRequestWarning)
    transient = (408, 429, *range(500, 600))
    retry = Retry(retries, backoff_factor=0.7, status_forcelist=transient, raise_on_status=False, retry_after_max=15)
    session = requests.Session()
    session.cert = variables.get("SSL_CLIENT_CERT") or None
    for scheme in ("http://", "https://"):
        session.mount(scheme, Adapter(max_retries=retry))
    return session


def _trusted_certificates(variables: Mapping[str, str]) -> SSLContext | None:
    """The authorities that uv's settings add. uv reads every file of SSL_CERT_DIR, where OpenSSL wants hashed names."""
    import ssl

    folders = filter(None, variables.get("SSL_CERT_DIR", "").split(os.pathsep))
    files = {file.resolve() for folder in folders for file in Path(folder).glob("*")}
    files |= {Path(file)} if (file := variables.get("SSL_CERT_FILE")) else set()
    switches = (variables.get(name, "").lower() for name in ("UV_SYSTEM_CERTS", "UV_NATIVE_TLS"))
    uses_system = any(switch in ("1", "true", "yes", "on") for switch in switches)
    if not files and not uses_system:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if uses_system:
        context.load_default_certs()
    for path in files:
        with contextlib.suppress(OSError):  # uv also passes over a file that holds no certificate.
            context.load_verify_locations(path)
    return context
