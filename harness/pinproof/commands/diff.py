"""`pinproof diff`."""

import argparse

from pinproof.base.errors import Exit
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.diff import DiffReport
from pinproof.search.bisect import ends
from pinproof.search.bisect.end_pair import pair_of
from pinproof.search.diff.ends import diff
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.prober import Prober


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, ["diff.json", "report.html"], [arguments.base, arguments.head])


def _search(prober: Prober, context: Context, arguments: argparse.Namespace) -> Answer:
    tolerance = Tolerance(arguments.tolerance)
    typed = ends.parse(arguments.base, "--base"), ends.parse(arguments.head, "--head")
    targets = context.targets(arguments.targets)
    found = diff([pair_of(prober, target, context.overrides, *typed) for target in targets], tolerance)
    return DiffReport(found.comparisons, context.secrets(targets)).answer(found.changes, context.created)
