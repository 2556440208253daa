"""What the searching commands share: open a pipeline, search, then write and show the answer."""

import contextlib
import sys
from collections.abc import Iterator

from pinproof.base.errors import Exit
from pinproof.base.terminal import say
from pinproof.commands import options
from pinproof.commands.context import Context
from pinproof.report.answers.answer import Answer
from pinproof.search.pipeline import Pipeline
from pinproof.search.prober import Prober


@contextlib.contextmanager
def open_prober(context: Context) -> Iterator[Prober]:
    with context.session() as session:
        yield Prober(Pipeline(session))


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
