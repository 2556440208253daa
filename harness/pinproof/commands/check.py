"""`pinproof check`."""

import argparse

from pinproof.base.errors import Exit, InputError
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.check import check_answer
from pinproof.report.answers.update import COMMENT
from pinproof.search.bots.check import UpdateOptions, check
from pinproof.search.diff.model import parse_kinds
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.prober import Prober


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, [*RUN_REPORTS, COMMENT], [arguments.base, arguments.head])


def _search(prober: Prober, context: Context, arguments: argparse.Namespace) -> Answer:
    fail_on, tolerance = parse_kinds(arguments.fail_on), Tolerance(arguments.tolerance)
    if fail_on and arguments.base is None:
        raise InputError("--fail-on compares the new pins with the old ones, so it needs --base.")
    targets = context.targets(arguments.targets)
    found = check(prober, UpdateOptions(targets, context.overrides, arguments.base, arguments.head, fail_on, tolerance))
    typed, cell = context.typed_command(targets), found.reproducer
    reproduce = context.check_command(cell.target, arguments.head, cell.python, cell.device) if cell else typed
    return check_answer(found, context.secrets(targets), typed, reproduce, context.created)
