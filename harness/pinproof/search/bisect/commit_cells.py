"""The cells of a search among commits. Each has one commit of the culprit, and all have the same companions."""

from collections.abc import Callable
from dataclasses import replace

from pinproof.base.dependencies import FromIndex, FromUrl
from pinproof.base.direct_url import DirectUrl
from pinproof.base.errors import InputError
from pinproof.base.memo import Memo
from pinproof.base.overrides import DependencyOverride
from pinproof.base.terminal import say
from pinproof.lock.url_wheels import OtherPackage
from pinproof.model.not_run import NotRun
from pinproof.plan.cells import Cell
from pinproof.run.job import Job
from pinproof.search.algorithms.delta_debugging import mix
from pinproof.search.cells import cell_for
from pinproof.search.prober import Prober


class CommitCells:
    def __init__(self, prober: Prober, package: str, url: DirectUrl, side: Cell, other_side: Cell) -> None:
        """The companions are those of `side`. A commit that needs a further package gets that of `other_side`."""
        self._engine, self.package, self._url = prober.engine, package, url
        self.companions, others = (mix(prober.pins(each) or {}, {}, [package]) for each in (side, other_side))
        cell = cell_for(side, self.companions, install=True, fallback=others)
        needed = (*cell.requirements, FromIndex(package))
        self._template = replace(cell, pins=mix(cell.pins, {}, [package]), requirements=needed)
        self._commits: dict[str, str] = {}
        self._locks: Memo[str, Job | NotRun] = Memo()
        # The commits that turned out to hold another package.
        self.foreign: set[str] = set()
        self._lock_others: Callable[[Cell], Job | NotRun] = prober.lock
        prober.lock = self._lock

    def cell(self, commit: str) -> Cell:
        url = replace(self._url, revision=commit)
        source = FromUrl(self.package, url, origin="--repo", strict=True, may_lack_files=True)
        variant = f"{self._template.variant}-{self.package}_{commit[:12]}"
        self._commits[variant] = commit
        return replace(self._template, held_urls={**self._template.held_urls, self.package: source}, variant=variant)

    def _lock(self, cell: Cell) -> Job | NotRun:
        if cell.variant not in self._commits:
            return self._lock_others(cell)
        return self._locks.get(cell.variant, lambda: self._build(cell, self._commits[cell.variant]))

    def _build(self, cell: Cell, commit: str) -> Job | NotRun:
        """A commit between two releases often has a version or a requirement that its companions do not allow."""
        say(f"pinproof: trying {self.package} at {commit[:12]}")
        try:
            if isinstance(job := self._engine.lock(cell), Job):
                return job
            # Every companion is held at its version, so with the bounds gone only a new requirement is resolved.
            names = (self.package, *self.companions)
            job = self._engine.lock(
                cell.with_overrides([DependencyOverride(FromIndex(n, origin="--repo")) for n in names])
            )
            return replace(job, forced=True) if isinstance(job, Job) else job
        except InputError as problem:  # The user did not write this commit's files, so they are not bad input.
            if isinstance(problem, OtherPackage):
                self.foreign.add(commit)
            return NotRun("error", str(problem))
