"""Tells a cell's process what to do, through files in its environment that `pinproof_cell` reads."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pinproof.model.settings import Settings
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
    def is_watched(self) -> bool:
        return bool(self.job.watch)

    @property
    def seed(self) -> int | None:
        return self.settings.seed

    def write(self, artifacts: Mapping[str, object], tool_modules: Sequence[str], scratch: Path) -> None:
        job, target = self.job, self.job.cell.target
        description = {
            "runner": target.runner,
            "uses_kernel": target.uses_kernel,
            "path": self.in_view(target.path),
            "folder": self.in_view(target.folder),
            # Python puts a script's real folder on the path, even if it was started through a symlink.
            "real_folder": self.in_view(target.path.resolve().parent),
            "root": self.in_view(target.root),
            "device": job.device,
            "profile": self.settings.profile,
            "seed": self.settings.seed,
            "events": str(self.folder / "events"),
            "known_failures": job.known_failures,
            "only": sorted(job.reading.folders if job.reading else job.only),
            "test_tools": sorted(job.test_tools),
            "tool_modules": tool_modules,
            # Paths that would make a signature differ from run to run, each with the text to show in its place.
            "places": [(path, shown) for path, shown in self._places(scratch) if path.strip("/")],
            "watch": self._prepare_watching() if job.watch else None,
            **artifacts,
            **target.command(self),
        }
        (self.workspace.prefix / _job.FILE_NAME).write_text(json.dumps(description))
        (self.folder / "events").touch()
        unwatched = (*self.workspace.private_folders, self.folder, job.python.stdlib, Path("/proc"), Path("/sys"))
        (self.workspace.prefix / _file_use.SETTINGS).write_bytes(
            b"\0".join(map(bytes, (self.folder / "file-use", *unwatched)))
        )

    def _places(self, scratch: Path) -> list[tuple[str, str]]:
        variables = self.job.variables
        return [
            (str(self.workspace.prefix), "<run>"),
            (self.in_view(self.job.cell.target.folder) + "/", "./"),
            (self.view_prefix, ""),
            (str(scratch), "<run>"),
            (str(self.workspace.tmp), "<run>"),
            (variables.get("TMPDIR", "").rstrip("/") + "/", "<run>/"),
            (variables.get("HOME", "").rstrip("/") + "/", "~/"),
        ]

    def _prepare_watching(self) -> dict[str, object]:
        (self.workspace.prefix / self.job.python.site_packages / "pinproof-trace.pth").write_text(_rewrite.STAND_IN)
        return {**(self.job.watch or {}), "journal": str(self.folder / "journal")}

    def in_view(self, path: Path) -> str:
        return self.view_prefix + os.path.abspath(path)
