"""How cells are run, as opposed to which."""

from __future__ import annotations

from dataclasses import dataclass

from pinproof.model.report_folder import ReportFolder


@dataclass(frozen=True)
class Settings:
    jobs: int = 1
    # None takes each target's own.
    timeout: float | None = None
    repeat: int = 1
    # None derandomizes hypothesis.
    seed: int | None = None
    profile: str = "default"
    no_cache: bool = False
    isolated: bool = False
    # As given on the command line.
    index_url: str | None = None
    torch_backend: str | None = None
    pytest_args: tuple[str, ...] = ()
    # Logs go below this folder; None keeps none.
    out: ReportFolder | None = None
