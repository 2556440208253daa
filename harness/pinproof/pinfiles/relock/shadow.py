"""Runs a locking tool on copies of the user's files, so that no failure and no kill can leave those half changed.

The copies lie under their whole paths in a temporary folder, among links to everything around them. So the tool finds
its settings, the workspace and `../sibling` just as it does in the real folder.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pinproof.base.errors import CouldNotTell
from pinproof.base.secrets import Secrets, without_path_tokens
from pinproof.system.processes import Command, Processes

# These would turn a tool to the real folder, or keep it from writing its lock.
_UNSET = ("UV_PROJECT", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY", "UV_FROZEN", "UV_LOCKED", "PDM_PROJECT", "PWD")
_PATIENCE = 1800
# A command keeps the project file under this name for a while. A link of that name would lead it to a real file.
KEPT_PYPROJECT = "pyproject.toml.before-bump"


class ToolFailed(CouldNotTell):
    """The tool ran, and gave an error or another result than it was asked for."""


def find_program(name: str) -> str | None:
    """The user's own uv is preferred to ours, since it writes the revision of the lock that they use."""
    if found := shutil.which(name):
        return os.path.abspath(found)
    from uv import find_uv_bin

    return find_uv_bin() if name == "uv" else None


class Shadow:
    def __init__(self, scratch: Path, processes: Processes, variables: Mapping[str, str]) -> None:
        self._scratch, self._root, self._processes = scratch, scratch / "files", processes
        self._variables = {name: value for name, value in {**os.environ, **variables}.items() if name not in _UNSET}
        # Poetry makes an environment even to lock, which must not stay among the user's own.
        self._variables |= {"NO_COLOR": "1", "POETRY_VIRTUALENVS_PATH": str(scratch / "environments")}

    def path(self, real: Path) -> Path:
        return self._root / real.relative_to(real.anchor)

    def read(self, real: Path) -> str:
        """A copy's text, in which the tool's absolute paths name the real files again."""
        return self.path(real).read_text("utf-8", "surrogateescape").replace(str(self._root), "")

    def run(self, words: Sequence[str], folder: Path) -> None:
        log = self._scratch / "log"
        log.unlink(missing_ok=True)
        argv = [find_program(words[0]) or words[0], *words[1:]]
        ended = self._processes.run(Command(argv, self._variables, self.path(folder), log, _PATIENCE))
        if ended.code != 0:
            said = without_path_tokens(log.read_text(errors="replace").replace(str(self._root), ""))
            output = Secrets(self._variables, words).mask(said)
            why = f"it took over {_PATIENCE} s" if ended.code is None else " ".join(output.split())[-900:]
            raise ToolFailed(f"`{' '.join(word for word in words[:2] if word[0] != '-')}` failed: {why}")


@contextlib.contextmanager
def shadow_of(contents: Mapping[Path, bytes], folder: Path, variables: Mapping[str, str]) -> Iterator[Shadow]:
    """`folder` is where the tool will run. It and the files' folders must be absolute, and free of links."""
    with tempfile.TemporaryDirectory() as name, contextlib.closing(Processes(Path(name))) as processes:
        shadow = Shadow(Path(name).resolve(), processes, variables)
        folders = {folder, *folder.parents, *(above for path in contents for above in path.parents)}
        for each in sorted(folders):
            shadow.path(each).mkdir()
            for entry in each.iterdir() if os.access(each, os.R_OK) else ():
                if entry not in folders and entry not in contents and entry.name != KEPT_PYPROJECT:
                    shadow.path(entry).symlink_to(entry)
        for path, content in contents.items():
            shadow.path(path).write_bytes(content)
        yield shadow
