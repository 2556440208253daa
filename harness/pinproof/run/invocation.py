"""Tells a cell's process what to do, through files in its environment that `pinproof_cell` reads."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pinproof.model.settings import Settings
from pinproof.plan import pytest_settings
from pinproof.plan.targets import Scenario, Suite
from pinproof.run.job import Job
from pinproof.run.workspace import Workspace
from pinproof_cell import _file_use, _job
from pinproof_cell._trace import _rewrite


@dataclass(frozen=True)
class Invocation:
    job: Job
    settings: Settings
    workspace: Workspace
    # The process's own folder, for its events and its log.
    folder: Path
    view_prefix: str

    @property
    def start(self) -> Path:
        start = self.job.cell.target.start
        return Path(self.in_view(start)) if start else self.workspace.folder / "work"

    def write(self, artifacts: Mapping[str, object], tool_modules: Sequence[str], run_folders: Sequence[Path]) -> None:
        job, target = self.job, self.job.cell.target
        description = {
            "kind": target.kind,
            "path": self.in_view(target.path),
            "folder": self.in_view(target.folder),
            # Python puts a script's real folder on the path, even if it was started through a symlink.
            "real_folder": self.in_view(target.path.resolve().parent),
            "root": self.in_view(target.root),
            "arguments": target.arguments,
            "device": job.device,
            "profile": self.settings.profile,
            "seed": self.settings.seed,
            "events": str(self.folder / "events"),
            "known_failures": job.known_failures,
            "only": sorted(job.reading.folders if job.reading else job.only),
            "overlay": sorted(job.overlay),
            "tool_modules": tool_modules,
            # Paths that would make a signature differ from run to run, each with the text to show in its place.
            "places": [
                (str(self.workspace.prefix), "<run>"),
                (self.in_view(target.folder) + "/", "./"),
                *([(self.view_prefix, "")] if self.view_prefix else []),
                *((str(folder), "<run>") for folder in run_folders),
                *((path.rstrip("/") + "/", shown) for path, shown in self._users_folders() if len(path) > 1),
            ],
            "watch": self._prepare_watching() if job.watch else None,
            **artifacts,
            **(self._for_pytest(target) if isinstance(target, Suite) else {}),
        }
        (self.workspace.prefix / _job.FILE_NAME).write_text(json.dumps(description))
        (self.folder / "events").touch()
        unwatched = (*self.workspace.private_folders, self.folder, job.python.stdlib, Path("/proc"), Path("/sys"))
        (self.workspace.prefix / _file_use.SETTINGS).write_bytes(
            b"\0".join(map(bytes, (self.folder / "file-use", *unwatched)))
        )

    def _users_folders(self) -> list[tuple[str, str]]:
        variables = self.job.variables
        return [(variables.get("TMPDIR", ""), "<run>/"), (variables.get("HOME", ""), "~/")]

    def _prepare_watching(self) -> dict[str, object]:
        (self.workspace.prefix / self.job.python.site_packages / "pinproof-trace.pth").write_text(_rewrite.STAND_IN)
        return {**(self.job.watch or {}), "journal": str(self.folder / "journal")}

    def _for_pytest(self, target: Suite) -> dict[str, object]:
        found = pytest_settings.find(target.folder, target.root)
        rootdir = self.in_view(found.parent if found else target.root)
        # pytest finds the project's settings by itself. If there are none, it must not look in the folders above.
        fence = [] if found else [f"--rootdir={self._as_typed(target.root)}", f"--confcutdir={rootdir}"]
        # `-c` also hides the settings beside a path among the arguments, so it is given only where it is needed.
        if fence and pytest_settings.may_lie_above(target.root):
            (empty := self.folder / "pytest.ini").write_text("[pytest]\n")
            fence += ["-c", str(empty)]
        seed = self.settings.seed
        arguments = [
            *("-p", "pinproof_cell._plugin", *fence),
            *(["-p", "pinproof_cell._trace._pytest_plugin"] if self.job.watch else []),
            *("-o", f"cache_dir={self.workspace.tmp / 'pytest-cache'}"),
            # A project's tests may rely on pytest's capturing, so the plugin puts their output into the summary.
            *(["--capture=no"] if isinstance(target, Scenario) else ["-rfE"]),
            *("--color=no", "--tb=short", "--verbose", "--maxfail=0", "--continue-on-collection-errors"),
            # For a verbose header, hypothesis's plugin would import all of hypothesis into every suite.
            "--no-header",
            # pytest warns of each preloaded plugin, and the user's settings may make warnings errors.
            *("-W", "ignore::pytest.PytestAssertRewriteWarning"),
            *([] if seed is None else [f"--hypothesis-seed={seed}"]),
            *target.arguments,
            # Given no path, pytest takes `testpaths` from its settings, if it starts in their folder.
            *([] if target.is_bare else [self._as_typed(target.path)]),
        ]
        return {"arguments": arguments, "rootdir": rootdir}

    def _as_typed(self, path: Path) -> str:
        """pytest gives `[` and `$` in a path a meaning, so the names of the folders above are best left out."""
        start = self.job.cell.target.start
        return os.path.join(".", os.path.relpath(path, start)) if start else self.in_view(path)

    def in_view(self, path: Path) -> str:
        return self.view_prefix + os.path.abspath(path)
