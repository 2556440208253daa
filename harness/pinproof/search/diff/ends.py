"""Compares a target at the two ends that the user has typed."""

from collections.abc import Collection

from pinproof.base.errors import CouldNotTell
from pinproof.run.job import Job
from pinproof.search.bisect.span import Span
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import Kind
from pinproof.search.diff.tolerance import Tolerance


def compare_ends(span: Span, kinds: Collection[Kind], tolerance: Tolerance) -> Comparison:
    jobs = []
    for end, cell in zip(span.ends, span.cells, strict=True):
        job = span.prober.lock(cell)
        if not isinstance(job, Job):
            raise CouldNotTell(f"{end.option} has no lock for {cell.target.name} ({job.outcome}): {job.reason}")
        jobs.append(job)
    return Comparison(span.prober.pipeline, jobs[0], jobs[1], kinds, tolerance).run()
