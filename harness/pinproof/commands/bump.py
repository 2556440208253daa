"""`pinproof bump`."""

import argparse

from pinproof.base.errors import Exit
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.bump import bump_answer
from pinproof.report.answers.update import COMMENT
from pinproof.search.bots.bump import BumpOptions, bump
from pinproof.search.diff.model import parse_kinds
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.prober import Prober


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, [*RUN_REPORTS, COMMENT], [arguments.file])


def _search(prober: Prober, context: Context, arguments: argparse.Namespace) -> Answer:
    fail_on, tolerance = parse_kinds(arguments.fail_on), Tolerance(arguments.tolerance)
    targets = context.targets(arguments.targets)
    found = bump(prober, BumpOptions(targets, context.overrides, arguments.file, arguments.write, fail_on, tolerance))
    return bump_answer(found, context.secrets(targets), context.typed_command(targets), context.created)
