"""`pinproof bisect`."""

import argparse
import re

from pinproof.base.errors import Exit, InputError
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search, start_of
from pinproof.lock import lockfile
from pinproof.plan.cells import Cell
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.bisect import BisectReport
from pinproof.report.answers.commit import CommitReport
from pinproof.report.answers.follow import follow_answer
from pinproof.run.job import Job
from pinproof.search.bisect import ends
from pinproof.search.bisect.bisection import bisect
from pinproof.search.bisect.commit_jury import commit_of_failure
from pinproof.search.bisect.commits import CommitSearch, open_repository
from pinproof.search.bisect.span import Span
from pinproof.search.diff.commit_trail import commit_of_difference
from pinproof.search.diff.following import follow
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.pipeline import Pipeline
from pinproof.search.prober import Prober


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, ["bisect.json", "report.html"], [arguments.good, arguments.bad])


def _search(pipeline: Pipeline, context: Context, arguments: argparse.Namespace) -> Answer:
    good, bad = ends.parse(arguments.good, "--good"), ends.parse(arguments.bad, "--bad")
    try:
        re.compile(arguments.match or "")
    except re.error as error:
        raise InputError(f"--match: {arguments.match!r} is not a regular expression ({error}).") from None
    if arguments.follow and arguments.match:
        raise InputError("--match names a failure, and --follow a difference. Give one of the two.")
    repository = None if arguments.repo is None else open_repository(arguments.repo, pipeline.git)
    base, good, bad = start_of(pipeline, context, context.targets([arguments.target])[0], good, bad)
    prober = Prober(pipeline)
    span = Span(prober, base, context.overrides.pins, good, bad, to_bisect=True)

    def write_lock(cell: Cell, name: str) -> str:
        job = prober.lock(cell)
        assert isinstance(job, Job)
        return str(
            context.out.path / context.out.add(name, lockfile.render(job.lock, {"cell": cell.id}, job.needs.local))
        )

    def reported(search: CommitSearch | None) -> CommitReport | None:
        return CommitReport(search, write_lock) if search else None

    if arguments.follow:
        outcome = follow(span, arguments.follow, Tolerance(arguments.tolerance))
        commit = reported(commit_of_difference(repository, outcome)) if repository else None
        return follow_answer(outcome, write_lock, context.secrets([base.target]), context.created, commit)
    bisection = bisect(span, arguments.match)
    commit = reported(commit_of_failure(prober, repository, bisection)) if repository else None

    def command(lock: str, python: str) -> str:
        """No `run` command plans a probe's cell, so a probe is reproduced by checking its lock."""
        return context.check_command(base.target, lock, python, base.device)

    return BisectReport(bisection, write_lock, command, commit).answer(context.created)
