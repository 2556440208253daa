"""Runs a locking tool on copies of the user's files, so that no failure and no kill can leave those half changed.

The copies lie under their whole paths in a temporary folder, so the tool finds its settings, the workspace and
`../sibling` as it does in the real one. No link leads out of it, since hooks and build backends write where they like.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from pinproof.base.errors import CouldNotTell
from pinproof.base.files import remove_tree
from pinproof.base.secrets import Secrets, without_path_tokens
from pinproof.rewriting.needed import PROJECT, needed
from pinproof.system.git import OF_ANOTHER_REPOSITORY
from pinproof.system.processes import Command, OverlayMounts, Processes, outside_a_run
from pinproof.system.views.mirror import Mirror

# These would turn a tool to the real folder, or keep it from writing its lock.
_UNSET = ("UV_PROJECT", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY", "UV_FROZEN", "UV_LOCKED", "PDM_PROJECT", "PWD")
_PATIENCE = 1800


class ToolFailed(CouldNotTell):
    """The tool ran, and gave an error or another result than it was asked for."""


def find_program(name: str) -> str | None:
    """The user's own uv is preferred to ours, since it writes the revision of the lock that they use."""
    if found := shutil.which(name):
        return os.path.abspath(found)
    from uv import find_uv_bin

    return find_uv_bin() if name == "uv" else None


class Shadow:
    def __init__(
        self, scratch: Path, processes: Processes, variables: Mapping[str, str], overlays: OverlayMounts
    ) -> None:
        self._overlays = overlays
        self._scratch, self._root, self._processes = scratch, scratch / "files", processes
        kept = (name for name in os.environ if name not in _UNSET and not OF_ANOTHER_REPOSITORY.fullmatch(name))
        self._variables = {**{name: os.environ[name] for name in kept}, **variables}
        self._variables["GIT_CEILING_DIRECTORIES"] = str(scratch)  # TMPDIR may lie in the real repository.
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
        # The copy has no environment, and uv and Poetry take their Python from it. PDM has .pdm-python for that.
        around = (folder, *(folder.parents if words[0] == "uv" else ()))
        found = [each / ".venv" for each in around if os.path.isfile(each / ".venv/pyvenv.cfg")]
        nearest = {"VIRTUAL_ENV": str(found[0])} if found and words[0] in ("uv", "poetry") else {}
        command = Command(argv, nearest | self._variables, self.path(folder), log, _PATIENCE, self._overlays)
        ended = self._processes.run(command)
        remove_tree(command.changes)
        if ended.code != 0:
            said = without_path_tokens(log.read_text(errors="replace").replace(str(self._root), ""))
            output = Secrets(self._variables, words).mask(said)
            why = f"it took over {_PATIENCE} s" if ended.code is None else " ".join(output.split())[-900:]
            raise ToolFailed(f"`{' '.join(word for word in words[:2] if word[0] != '-')}` failed: {why}")


@contextlib.contextmanager
def shadow_of(
    contents: Mapping[Path, bytes], folder: Path, variables: Mapping[str, str], steps: Sequence[Sequence[str]]
) -> Iterator[Shadow]:
    """`folder` is where the tool will run. It and the files' folders must be absolute, and free of links."""
    settings = (value for name, value in os.environ.items() if name.startswith(("UV_", "PIP_", "PDM_", "POETRY_")))
    projects = (path.parent for path in contents if path.name == "pyproject.toml")
    layout = needed(folder, [*contents, *projects], "\n".join(chain(settings, *steps)))
    layout.add_folder(str(folder)[1:])
    with outside_a_run() as (processes, scratch):
        shadow = Shadow(scratch, processes, variables, _overlays(contents, processes))
        Mirror(shadow.path(Path("/"))).hold(layout)
        for path, content in contents.items():
            shadow.path(path).unlink(missing_ok=True)  # The copy may be a link, or read-only.
            shadow.path(path).write_bytes(content)
        yield shadow


def _overlays(contents: Mapping[Path, bytes], processes: Processes) -> OverlayMounts:
    """A dependency with an absolute path is built in its real folder, so that is covered where the system allows it."""
    paths = re.findall(r"""(?<![\w.}/])(?://)?(/\w[^\n"'\[;#]*)""", os.fsdecode(b"\n".join(contents.values())))
    found = (each for each in map(str.strip, paths) for name in PROJECT if os.path.isfile(f"{each}/{name}"))
    overlays = OverlayMounts(tuple(sorted({*map(os.path.realpath, found)})))
    return overlays if overlays.folders and processes.can_mount(overlays) else OverlayMounts()
