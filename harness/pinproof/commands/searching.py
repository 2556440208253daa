"""What bisect, bounds, check and bump share: open an engine, search, then write and show the answer."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator

from pinproof.base.errors import Exit
from pinproof.base.terminal import say
from pinproof.commands import options
from pinproof.commands.context import Context
from pinproof.report.answers.answer import Answer, show, write
from pinproof.search.engine import Engine, SessionEngine


@contextlib.contextmanager
def open_engine(context: Context) -> Iterator[Engine]:
    with context.session() as session:
        yield SessionEngine(session)


def run_search(
    search: Callable[[Engine, Context, argparse.Namespace], Answer],
    arguments: argparse.Namespace,
    reports: Iterable[str],
    inputs: Iterable[str | None] = (),
) -> Exit:
    context = Context(arguments, reports, inputs)
    with open_engine(context) as engine:
        answer = search(engine, context, arguments)
    code = answer.code
    try:
        write(answer, context.out)
    except OSError as error:
        say(f"pinproof: the reports could not be written to {context.out.path}: {error.strerror}.")
        code = Exit.COULD_NOT_TELL
    if arguments.json:
        options.print_json(answer.document)
    elif answer.emitted is not None:
        say(answer.headline)
        sys.stdout.buffer.write(answer.emitted.encode())
    else:
        show(answer, context.out.path)
    return code
