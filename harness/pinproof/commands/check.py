"""`pinproof check`."""

import argparse

from pinproof.base.errors import Exit, InputError
from pinproof.commands import searching
from pinproof.commands.context import Context
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.report.answers.check import check_answer
from pinproof.report.answers.update import COMMENT
from pinproof.search.bots.check import UpdateOptions, check
from pinproof.search.diff.updates import FailOn


def main(arguments: argparse.Namespace) -> Exit:
    context = Context(arguments, [*RUN_REPORTS, COMMENT], [arguments.base, arguments.head], is_search=True)
    fail_on = FailOn.parse(arguments.fail_on, arguments.tolerance)
    if fail_on.kinds and arguments.base is None:
        raise InputError("--fail-on compares the new pins with the old ones, so it needs --base.")
    with searching.open_prober(context) as prober:
        targets = context.targets(arguments.targets)
        found = check(prober, UpdateOptions(targets, context.overrides, arguments.base, arguments.head, fail_on))
        typed, cell = context.typed_command(targets), found.reproducer
        reproduce = context.check_command(cell.target, arguments.head, cell.python, cell.device) if cell else typed
        answer = check_answer(found, context.secrets(targets), typed, reproduce, context.created)
    return searching.deliver(answer, context, arguments.json)
