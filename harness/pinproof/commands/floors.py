"""`pinproof bounds --floors`."""

import argparse

from pinproof.base.phrases import count
from pinproof.base.terminal import say
from pinproof.commands.context import Context
from pinproof.model.results import Result
from pinproof.plan.cells import Cell
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.floors import FloorsReport
from pinproof.report.answers.update import labelled_run
from pinproof.search import cells
from pinproof.search.bounds.floors import FloorSearch
from pinproof.search.pipeline import Pipeline
from pinproof.search.prober import Prober


def search(prober: Prober, context: Context, arguments: argparse.Namespace) -> Answer:
    planned = _plan(prober, context, arguments)
    found = planned.run()
    whole: dict[str, Result] = {}
    for record in (each for each in prober.log if not each.only):
        whole.setdefault(record.result.id, record.result)
    command = context.typed_command([trials.template.target for trials in planned.trials])
    return FloorsReport(planned, found, labelled_run([*whole.values()], (), command, context.created)).answer()


def first_cells(pipeline: Pipeline, context: Context, arguments: argparse.Namespace) -> list[Cell]:
    """The cells that have every floor. What they show decides which others are run."""
    planned = _plan(Prober(pipeline), context, arguments)
    return [trials.cell(planned.lowest) for trials in planned.trials]


def _plan(prober: Prober, context: Context, arguments: argparse.Namespace) -> FloorSearch:
    targets = context.targets(arguments.targets)
    planned = FloorSearch(prober, [cells.template(each, context.overrides, prober.pipeline.index) for each in targets])
    later = sum(len(floor.line) - 1 for floor in planned.floors)
    say(
        f"The plan has {count(len(targets), 'cell')} with {count(len(planned.floors), 'floor')}. "
        f"A false floor adds a bisection of up to {count(later, 'later release')}."
    )
    return planned
