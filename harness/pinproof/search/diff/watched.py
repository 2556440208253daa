"""The watched runs of one set of pins."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pinproof.base.errors import CouldNotTell, InputError
from pinproof.base.secrets import Secrets
from pinproof.engine.assemble import Finished
from pinproof.model.results import Check, Outcome, Result
from pinproof.run.job import Job, RunMode
from pinproof.search.diff import journal
from pinproof.search.diff.journal import WatchedRun
from pinproof.search.pipeline import Pipeline

_SETTINGS = (".env*", "*.env", "*.toml", "*.y*ml", "*.ini", "*.cfg", "*.conf", "*.json")


@dataclass
class WatchedSide:
    pipeline: Pipeline
    # What messages call it.
    name: str
    job: Job
    # The installed packages whose code counts as the user's own, and is traced.
    own_packages: Sequence[str]
    # The results of the runs whose code was left as it is, and what those runs cost.
    plain: list[Result] = field(default_factory=list)
    measured: list[WatchedRun] = field(default_factory=list)
    traced: list[Result] = field(default_factory=list)
    traces: list[WatchedRun] = field(default_factory=list)

    def measure(self) -> None:
        result, seen = self._run("measure")
        if not result.checks or result.outcome in ("error", "unsupported"):
            raise CouldNotTell(f"the {self.name} could not be run ({result.outcome}): {result.reason}")
        self.plain.append(result)
        self.measured.append(seen)

    @staticmethod
    def trace(sides: Sequence["WatchedSide"], windows: Mapping[str, int], with_values: bool) -> None:
        """Trace one more run of each side. They run side by side."""
        jobs = [side._watched("trace" if with_values else "listen", windows) for side in sides]
        for side, finished in zip(sides, sides[0].pipeline.run(jobs), strict=True):
            side.traced.append(finished.result)
            side.traces.append(replace(side._read(finished), is_close_look=bool(windows)))

    def profile(self) -> WatchedRun:
        return self._run("profile")[1]

    def endings(self, *, also_traced: bool = False) -> dict[str, Outcome]:
        """The outcome of each check that has ended the same way in every run."""
        results = [*self.plain, *(self.traced if also_traced else ())]
        return dict(set.intersection(*({(check.name, check.outcome) for check in each.checks} for each in results)))

    def steady_checks(self) -> dict[str, Check]:
        endings = self.endings()
        return {check.name: check for check in self.plain[0].checks if check.name in endings}

    def named_texts(self) -> Iterator[tuple[str, str]]:
        """What the program was given and what it held, each with a name. These tell which values are secrets."""
        target = self.job.cell.target
        yield from [*self.job.variables.items(), *set().union(*(trace.named_texts() for trace in self.traces))]
        # A library may read a file of settings where no trace sees it.
        for folder, depth, pattern in itertools.product({target.root, target.folder}, ("", "*/"), _SETTINGS):
            for path in itertools.islice(folder.glob(depth + pattern), 20):
                with contextlib.suppress(OSError):
                    if path.is_file() and path.stat().st_size < 100_000:
                        yield "", path.read_text(errors="replace")

    def _run(self, mode: str) -> tuple[Result, WatchedRun]:
        (finished,) = self.pipeline.run([self._watched(mode, {})])
        return finished.result, self._read(finished)

    def _watched(self, mode: str, windows: Mapping[str, int]) -> Job:
        if not self.job.can_be_watched:
            raise InputError(
                f"Behaviour can be compared only on Python 3.9 or newer, and the {self.name} is on "
                f"{self.job.cell.python}. Give --python 3.9, or let `pinproof bisect` follow a failure."
            )
        # A repeat is never stored, and gets a new process. Its number is its hash seed, so all have the same.
        watch = {"mode": mode, "windows": windows, "own_packages": self.own_packages}
        return replace(self.job, mode=RunMode(number=1), watch=watch)

    def _read(self, finished: Finished) -> WatchedRun:
        target = self.job.cell.target
        log = None if target.is_suite else finished.artifacts.output
        secrets = Secrets(self.job.variables, target.own_words, tagged=True)
        return journal.read(finished.artifacts.journal, log, secrets)
