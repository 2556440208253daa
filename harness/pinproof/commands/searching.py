"""What the searching commands share: open a pipeline, search, then write and show the answer."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator

from pinproof.base.errors import Exit
from pinproof.base.terminal import say
from pinproof.commands import options
from pinproof.commands.context import Context
from pinproof.report.answers.answer import Answer
from pinproof.search.pipeline import Pipeline
from pinproof.search.prober import Prober


@contextlib.contextmanager
def open_pipeline(context: Context) -> Iterator[Pipeline]:
    with context.session() as session:
        yield Pipeline(session)


def run_search(
    search: Callable[[Prober, Context, argparse.Namespace], Answer],
    arguments: argparse.Namespace,
    reports: Iterable[str],
    inputs: Iterable[str | None] = (),
) -> Exit:
    context = Context(arguments, reports, inputs, is_search=True)
    with open_pipeline(context) as pipeline:
        answer = search(Prober(pipeline), context, arguments)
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
