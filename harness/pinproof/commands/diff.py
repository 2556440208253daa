"""`pinproof diff`."""

import argparse

from pinproof.base.errors import Exit
from pinproof.commands import searching
from pinproof.commands.context import Context
from pinproof.report.answers.diff import DiffReport
from pinproof.search.bisect import ends
from pinproof.search.bisect.end_pair import pair_of
from pinproof.search.diff.ends import diff
from pinproof.search.diff.tolerance import Tolerance


def main(arguments: argparse.Namespace) -> Exit:
    context = Context(arguments, ["diff.json", "report.html"], [arguments.base, arguments.head], is_search=True)
    tolerance = Tolerance(arguments.tolerance)
    typed = ends.parse(arguments.base, "--base"), ends.parse(arguments.head, "--head")
    with searching.open_prober(context) as prober:
        targets = context.targets(arguments.targets)
        found = diff([pair_of(prober, target, context.overrides, *typed) for target in targets], tolerance)
        answer = DiffReport(found.comparisons, context.secrets(targets)).answer(found, context.created)
    return searching.deliver(answer, context, arguments.json)
