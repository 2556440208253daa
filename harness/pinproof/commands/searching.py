"""What the searching commands share: open a pipeline, search, then write and show the answer."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator

from pinproof.base.errors import Exit, InputError
from pinproof.base.terminal import say
from pinproof.commands import options
from pinproof.commands.context import Context
from pinproof.plan.cells import Cell
from pinproof.plan.targets import Target
from pinproof.report.answers.answer import Answer
from pinproof.search import cells
from pinproof.search.bisect.ends import End, with_commits, with_pythons
from pinproof.search.pipeline import Pipeline
from pinproof.search.releases import PYTHON


@contextlib.contextmanager
def open_pipeline(context: Context) -> Iterator[Pipeline]:
    with context.session() as session:
        yield Pipeline(session)


def start_of(pipeline: Pipeline, context: Context, target: Target, one: End, other: End) -> tuple[Cell, End, End]:
    """The cell that a search between two states varies, and the states with their Pythons."""
    template = cells.template(target, context.overrides, pipeline.index)
    one, other = (with_commits(end, pipeline.git) if end.urls else end for end in (one, other))
    if not context.overrides.pythons:
        return template, *with_pythons(one, other, template.python)
    if PYTHON in {*one.versions, *other.versions}:
        raise InputError("An end names its Python, so --python has nothing left to say. Drop it.")
    return template, one, other


def run_search(
    search: Callable[[Pipeline, Context, argparse.Namespace], Answer],
    arguments: argparse.Namespace,
    reports: Iterable[str],
    inputs: Iterable[str | None] = (),
) -> Exit:
    context = Context(arguments, reports, inputs, is_search=True)
    with open_pipeline(context) as pipeline:
        answer = search(pipeline, context, arguments)
    return deliver(answer, context, arguments.json)


def deliver(answer: Answer, context: Context, as_json: bool) -> Exit:
    code = answer.code
    try:
        answer.write(context.out)
    except OSError as error:
        say(f"pinproof: the reports could not be written to {context.out.path}: {error.strerror}.")
        code = Exit.COULD_NOT_TELL
    if as_json:
        options.print_json(answer.document)
    elif answer.emitted is not None:
        say(answer.headline)
        sys.stdout.buffer.write(answer.emitted.encode())
    else:
        answer.show(context.out.path)
    return code
