"""The releases and the projects that the files in stored/ were made from."""

import io
import shutil
import subprocess
import zipfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from support.git import Repository
from support.index import Index, repack

STORED = Path(__file__).parent / "stored"
OVERLAY = {"hypothesis": "6.150.0", "pluggy": "1.6.0", "pytest": "9.0.0"}


@dataclass(frozen=True)
class Release:
    """What one commit of pinproof wrote."""

    folder: Path
    # The project's folders for locks and for reports.
    locks: str
    reports: str
    # The options of the stored runs.
    options: tuple[str, ...] = ()

    def copy_project(self, folder):
        return shutil.copytree(self.folder / "project", folder, ignore=shutil.ignore_patterns("__pycache__"))


RELEASES = {
    "e23ed2c": Release(STORED, "locks", "answers", ("--repeat", "2", "--seed", "7")),
    "db4ff85": Release(STORED / "db4ff85", "constraints", "reports"),
}


class ProxiedIndex(Index):
    """An index that answers as a proxy. A lock records its index's address, so that cannot hold a random port."""

    def __init__(self):
        super().__init__()

        class Handler(self._server.RequestHandlerClass):
            def do_GET(self):
                self.path = urlsplit(self.path).path
                super().do_GET()

        self._server.RequestHandlerClass = Handler


class Sources:
    """The default index, the further index and the git repository, as they were when the locks were written."""

    def __init__(self, folder, index, further):
        self.index, self.further = index, further
        publish_locked_releases(index)
        # An index without upload times puts a note in the lock.
        further.dated = False
        further.publish("acme", "1.0", "SOURCE = 'private'")
        # The commit is stored, since the lock holds its hash and the helper's files may change.
        self.plugin = Repository(folder / "plugin", "plugin")
        history = RELEASES["db4ff85"].folder / "plugin.fast-import"
        subprocess.run(
            ["git", "--git-dir=.git", "fast-import", "--quiet"],
            cwd=self.plugin.folder,
            input=history.read_bytes(),
            check=True,
        )
        proxies = {"http_proxy": further.url.removesuffix("/simple"), "no_proxy": "127.0.0.1"}
        self.env = {
            "UV_DEFAULT_INDEX": index.url,
            "TOKEN": "passed",
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            # git finds the stored address in a local folder, and may not look anywhere else.
            "GIT_ALLOW_PROTOCOL": "file",
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"url.{folder.as_uri()}/.insteadOf",
            "GIT_CONFIG_VALUE_0": "https://git.invalid/",
        }

    def move_on(self):
        """Add releases and a commit that a fresh resolution would take."""
        for name, version in [("helper", "3.0"), ("extra", "2.0"), ("dep", "1.2"), ("engine", "3.0"), ("pluggy", "99")]:
            self.index.publish(name, version)
        self.further.publish("acme", "2.0")
        self.plugin.commit("STATE = 'moved'")


@contextmanager
def locked_sources(folder):
    with closing(Index()) as index, closing(ProxiedIndex()) as further:
        yield Sources(folder, index, further)


def publish_locked_releases(index):
    index.publish("engine", "1.0", requires=["helper"])
    index.publish("engine", "2.0+cpu", requires=["helper", "wintools; sys_platform == 'win32'"], date="2024-02-01")
    for version in ("1.0", "1.0.1", "1.1"):
        index.publish("dep", version, requires=["helper"])
    index.publish("dep", "2.0", requires=["helper>=2"])
    for name, version in [("helper", "1.0"), ("helper", "2.0"), ("extra", "1.0"), ("wintools", "1.0")]:
        index.publish(name, version)
    # This imports one of pytest's dependencies without requiring it, which a result records as `borrowed`.
    index.publish(
        "careless",
        "1.0",
        "import pluggy\ndef total(numbers):\n    raise ValueError('nothing to add')",
        requires=["wintools<1"],
    )
    for name, wheel in repack("flit-core").items():
        index.add(name, wheel)
    publish_overlay(index)


def publish_overlay(index):
    """Publish the installed tools under fixed versions, with their other dependencies inside their own wheels.

    A stored lock names exact versions, and must still install after the test environment is upgraded.
    """
    for name, version in OVERLAY.items():
        wheels, files = repack(name), {}
        separate = sorted(wheels.keys() & OVERLAY.keys() - {name})
        for bundled in wheels.keys() - separate:
            with zipfile.ZipFile(io.BytesIO(wheels[bundled].data)) as archive:
                files |= {path: archive.read(path) for path in archive.namelist() if ".dist-info/" not in path}
        entry_points = metadata.distribution(name).read_text("entry_points.txt")
        index.publish(name, version, files=files, requires=separate, entry_points=entry_points)
