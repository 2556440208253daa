"""`pinproof diff`."""

import argparse

from pinproof.base.errors import Exit
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search, start_of
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.diff import DiffReport
from pinproof.search.bisect import ends
from pinproof.search.bisect.span import Span
from pinproof.search.diff.ends import compare_ends
from pinproof.search.diff.model import KINDS
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.trail import name_culprits
from pinproof.search.pipeline import Pipeline
from pinproof.search.prober import Prober


def main(arguments: argparse.Namespace) -> Exit:
    return run_search(_search, arguments, ["diff.json", "report.html"], [arguments.base, arguments.head])


def _search(pipeline: Pipeline, context: Context, arguments: argparse.Namespace) -> Answer:
    tolerance = Tolerance(arguments.tolerance)
    typed = ends.parse(arguments.base, "--base"), ends.parse(arguments.head, "--head")
    targets, prober = context.targets(arguments.targets), Prober(pipeline)
    spans = []
    for target in targets:
        template, base, head = start_of(pipeline, context, target, *typed)
        spans.append(Span(prober, template, context.overrides.pins, base, head, to_bisect=False))
    comparisons = [compare_ends(span, KINDS, tolerance) for span in spans]
    for span, comparison in zip(spans, comparisons, strict=True):
        name_culprits(prober, comparison, span.pair, named=list(span.ends[1].versions))
    changes = [change for span in spans for change in span.pair.changes]
    report = DiffReport(comparisons, context.secrets(targets))
    return report.answer([*dict.fromkeys(changes)], context.created)
