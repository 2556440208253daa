"""Git repositories that hold a tiny package, and a server for them on loopback."""

import base64
import os
import subprocess
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# A build backend that needs nothing from an index. It runs build.py, if there is one, and packs the package's folder.
BACKEND = """\
import os, pathlib, runpy, tomllib, zipfile

def get_requires_for_build_wheel(config_settings=None):
    return tomllib.loads(pathlib.Path("pyproject.toml").read_text()).get("tool", {}).get("also-requires", [])

def build_wheel(out, config_settings=None, metadata_directory=None):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    if os.path.exists("build.py"):
        runpy.run_path("build.py", {"SETTINGS": config_settings})
    module = project["name"].replace("-", "_")
    info = f"{module}-{project['version']}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {project['name']}", f"Version: {project['version']}"]
    lines += [f"Requires-Dist: {each}" for each in project["dependencies"]]
    for extra, needs in project.get("optional-dependencies", {}).items():
        lines += [f"Provides-Extra: {extra}", *(f"Requires-Dist: {each} ; extra == '{extra}'" for each in needs)]
    name = f"{module}-{project['version']}-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(out, name), "w") as wheel:
        for path in pathlib.Path(module).rglob("*.py"):
            wheel.write(path)
        wheel.writestr(f"{info}/METADATA", "\\n".join(lines) + "\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{each},,\\n" for each in [*wheel.namelist(), f"{info}/RECORD"]))
    return name
"""


class Repository:
    def __init__(self, folder: Path, name="lib", subdirectory=""):
        self.folder, self.name, self._project = folder, name, folder / subdirectory
        self._commits = 0
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "--initial-branch=main")
        self.describe()
        self.write({"backend.py": BACKEND, f"{name.replace('-', '_')}/__init__.py": ""})

    @property
    def url(self):
        return f"git+{self.folder.as_uri()}"

    def git(self, *words):
        """Each commit is a minute later than the last, whatever the clock and the user's settings say."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for who in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{who}_NAME": "A Tester", f"GIT_{who}_EMAIL": "tester@example.org"}
            env[f"GIT_{who}_DATE"] = f"{1704067200 + 60 * self._commits} +0000"
        return subprocess.check_output(["git", *words], cwd=self.folder, env=env, text=True).strip()

    def describe(self, version="1.0", requires=(), build_requires=(), more=""):
        """Write the pyproject.toml. It is part of the next commit."""
        system = f'requires = {list(build_requires)}\nbuild-backend = "backend"\nbackend-path = ["."]'
        project = f'name = "{self.name}"\nversion = "{version}"\ndependencies = {list(requires)}'
        self.write({"pyproject.toml": f"[build-system]\n{system}\n[project]\n{project}\n{more}"})

    def write(self, files):
        """A file whose text is None is removed."""
        for name, text in files.items():
            (path := self._project / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(textwrap.dedent(text))

    def commit(self, source=None, *, subject="A change", files=(), tag=None):
        """Commit with `source` as the package's one module, and return the commit's hash."""
        self.write(
            {**({} if source is None else {f"{self.name.replace('-', '_')}/__init__.py": source}), **dict(files)}
        )
        self._commits += 1
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        if tag:
            self.git("tag", "-a", "-m", tag, tag)
        return self.git("rev-parse", "HEAD")


class GitServer:
    """Serves the repositories in a folder through `git http-backend`, which is git's own server for HTTP."""

    def __init__(self, root: Path):
        self.root = root
        # As in "user:password".
        self.credentials = None
        self.stalls = False
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self._server.handle_error = lambda *_: None  # Clients hang up on purpose.
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, repository, credentials=""):
        path = repository.folder.relative_to(self.root)
        return f"git+http://{credentials and f'{credentials}@'}127.0.0.1:{self._server.server_port}/{path}"

    def close(self):
        if not self.closing.is_set():
            self.closing.set()
            self._server.shutdown()
            self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.do_GET()

    def do_GET(self):
        owner = self.server.owner
        if owner.stalls:
            return owner.closing.wait(60)
        expected = owner.credentials and "Basic " + base64.b64encode(owner.credentials.encode()).decode()
        if expected and self.headers.get("Authorization") != expected:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            return self.end_headers()
        path, _, query = self.path.partition("?")
        env = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(owner.root), "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        env |= {"CONTENT_TYPE": self.headers.get("Content-Type", "")}
        env |= {"HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", "")}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True, check=False).stdout
        self.send_response(404 if answer.startswith(b"Status: 404") else 200)
        self.flush_headers()
        return self.wfile.write(answer)
