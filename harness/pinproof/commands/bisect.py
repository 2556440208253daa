"""`pinproof bisect`."""

import argparse
import re

from pinproof.base.errors import Exit, InputError
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search
from pinproof.lock import lockfile
from pinproof.plan.cells import Cell
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.bisect import BisectReport
from pinproof.run.job import Job
from pinproof.search import cells
from pinproof.search.bisect import ends
from pinproof.search.bisect.bisection import bisect
from pinproof.search.engine import Engine
from pinproof.search.prober import Prober
from pinproof.search.releases import PYTHON


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, ["bisect.json", "report.html"], [arguments.good, arguments.bad])


def _search(engine: Engine, context: Context, arguments: argparse.Namespace) -> Answer:
    overrides = context.overrides
    good, bad = ends.parse(arguments.good, "--good"), ends.parse(arguments.bad, "--bad")
    try:
        re.compile(arguments.match or "")
    except re.error as error:
        raise InputError(f"--match: {arguments.match!r} is not a regular expression ({error}).") from None
    base = cells.template(context.targets([arguments.target])[0], overrides, engine.index)
    if not overrides.pythons:
        good, bad = ends.with_pythons(good, bad, base.python)
    elif PYTHON in {*good.versions, *bad.versions}:
        raise InputError("An end names its Python, so --python has nothing left to say. Drop it.")
    prober = Prober(engine)
    bisection = bisect(prober, base, overrides.pins, good, bad, arguments.match)

    def write_lock(cell: Cell, name: str) -> str:
        job = prober.lock(cell)
        assert isinstance(job, Job)
        return str(context.out.path / context.out.add(name, lockfile.render(job.lock, {"cell": cell.id})))

    def command(lock: str, python: str) -> str:
        """No `run` command plans a probe's cell, so a probe is reproduced by checking its lock."""
        words = ["pinproof", "check", base.target.spelling, "--head", lock, "--python", python]
        words += overrides.words
        words += ["--device", base.device] if base.device != "cpu" else []
        words += context.settings.options()
        words += ["--", *base.target.arguments] if base.target.arguments else []
        return context.secrets([base.target]).command(words)

    return BisectReport(bisection, write_lock, command).answer(context.created)
