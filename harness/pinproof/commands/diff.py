"""`pinproof diff`."""

import argparse

from pinproof.base.errors import Exit
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search, start_of
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.diff import DiffReport
from pinproof.search.bisect import ends
from pinproof.search.diff.model import KINDS
from pinproof.search.diff.states import States
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.engine import Engine
from pinproof.search.prober import Prober


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, ["diff.json", "report.html"], [arguments.base, arguments.head])


def _search(engine: Engine, context: Context, arguments: argparse.Namespace) -> Answer:
    tolerance = Tolerance(arguments.tolerance)
    typed = ends.parse(arguments.base, "--base"), ends.parse(arguments.head, "--head")
    targets, prober = context.targets(arguments.targets), Prober(engine)
    all_states = []
    for target in targets:
        template, base, head = start_of(engine, context, target, *typed)
        all_states.append(States(prober, template, context.overrides.pins, base, head))
    comparisons = [states.compare(KINDS, tolerance) for states in all_states]
    for states, comparison in zip(all_states, comparisons, strict=True):
        states.name_culprits(comparison)
    changes = [change for states in all_states for change in states.changes]
    report = DiffReport(comparisons, context.secrets(targets))
    return report.answer([*dict.fromkeys(changes)], context.created)
