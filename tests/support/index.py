"""A package index on loopback that serves tiny real wheels, and misbehaves on request."""

import base64
import hashlib
import io
import json
import re
import threading
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def build_wheel(name, version, files, requires=(), tag="py3-none-any", entry_points="", headers=""):
    """The file name and the bytes of a wheel."""
    stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers.splitlines()]
    contents = {
        **files,
        f"{stem}.dist-info/METADATA": "\n".join([*lines, *(f"Requires-Dist: {r}" for r in requires)]) + "\n",
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    if entry_points:
        contents[f"{stem}.dist-info/entry_points.txt"] = entry_points
    buffer, record = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w") as wheel:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            wheel.writestr(path, data)
            checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record.append(f"{path},sha256={checksum},{len(data)}")
        wheel.writestr(f"{stem}.dist-info/RECORD", "\n".join([*record, f"{stem}.dist-info/RECORD,,"]))
    return f"{stem}-{tag}.whl", buffer.getvalue()


@dataclass
class File:
    name: str
    data: bytes
    date: str | None
    yanked: str | bool = False
    claimed_size: int | None = None


def repack(*names):
    """Wheels of distributions that are installed here, and of what they require."""
    wheels, pending = {}, list(names)
    while pending:
        found = metadata.distribution(pending.pop())
        name = canonicalize_name(found.name)
        if name not in wheels:
            requires = [r for r in map(Requirement, found.requires or ()) if not r.marker or r.marker.evaluate()]
            pending += [requirement.name for requirement in requires]
            kept = [f for f in found.files if f.parts[0] != ".." and f.suffix != ".pyc" and ".dist-info" not in str(f)]
            files = {str(file): file.read_binary() for file in kept}
            wheel = build_wheel(name, found.version, files, requires, entry_points=found.read_text("entry_points.txt"))
            wheels[name] = File(*wheel, date="2026-01-01")
    return wheels


@dataclass
class Fault:
    path: str
    kind: int | str
    times: float


class Index:
    def __init__(self):
        self._server = None
        self._port = 0
        self.reset()
        self.url = f"http://127.0.0.1:{self._port}/simple"

    def reset(self):
        """Empty, healthy and listening, at the same address."""
        self.projects = {}
        self.faults = []
        self.requests = []
        self.credentials = None
        self.stalled = threading.Event()
        self.reopen()

    def reopen(self):
        if self._server is None:
            self._closing = threading.Event()
            self._server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
            self._server.index = self
            self._server.handle_error = lambda *_: None  # Clients hang up on purpose.
            self._port = self._server.server_port
            threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, name, version, source="", *, date="2024-01-01", yanked=False, files=None, **wheel):
        """Add a release whose one package holds `VERSION` and `source`."""
        if files is None:
            files = {f"{name.replace('-', '_')}/__init__.py": f"VERSION = {version!r}\n{source}"}
        return self.add(name, File(*build_wheel(name, version, files, **wheel), date, yanked))

    def add(self, project, file):
        self.projects.setdefault(canonicalize_name(project), []).append(file)
        return file

    def misbehave(self, path, kind, times=float("inf")):
        """Answer paths that match with a status code, or `login`, `cut`, `stall` or `undated`."""
        self.faults.append(Fault(path, kind, times))

    def close(self):
        """From here on, connections are refused."""
        if self._server:
            self._closing.set()
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        fault = next((f for f in index.faults if f.times > 0 and re.search(f.path, self.path)), None)
        kind = fault and fault.kind
        if fault:
            fault.times -= 1
        expected = index.credentials and "Basic " + base64.b64encode(index.credentials.encode()).decode()
        if expected and self.headers.get("Authorization") != expected:
            kind = 401
        if isinstance(kind, int):
            return self._send(kind, b"no")
        if kind == "login":
            return self._send(200, b"<html><body><form>Please sign in</form></body></html>", "text/html")
        if kind == "stall":
            index.stalled.set()
            return index._closing.wait(60)
        area, _, name = self.path.strip("/").partition("/")
        if area == "simple" and not name:
            return self._send(200, b"<html></html>", "text/html")
        if area == "simple" and name in index.projects:
            files = [_listing(file, dated=kind != "undated") for file in index.projects[name]]
            page = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files}).encode()
            return self._send(200, page, "application/vnd.pypi.simple.v1+json")
        name = name.replace("%2B", "+")
        for file in (file for files in index.projects.values() for file in files):
            if name == file.name:
                return self._send(200, file.data, cut=kind == "cut")
            if name == file.name + ".metadata":
                with zipfile.ZipFile(io.BytesIO(file.data)) as wheel:
                    path = next(p for p in wheel.namelist() if p.endswith(".dist-info/METADATA"))
                    return self._send(200, wheel.read(path), cut=kind == "cut")
        return self._send(404, b"no")

    def _send(self, status, body, content_type="application/octet-stream", cut=False):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if self.path.startswith("/files/") and status == 200:
            self.send_header("Cache-Control", "max-age=365000000, immutable")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if cut else body)


def _listing(file, dated):
    listing = {
        "filename": file.name,
        "url": f"/files/{file.name}",
        "hashes": {"sha256": hashlib.sha256(file.data).hexdigest()},
        "size": file.claimed_size or len(file.data),
        "yanked": file.yanked,
        "core-metadata": file.name.endswith(".whl"),
    }
    if dated and file.date:
        listing["upload-time"] = f"{file.date}T12:00:00Z"
    return listing
