"""What every command that runs cells begins with."""

import argparse
import contextlib
import functools
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from pinproof.commands import options
from pinproof.engine.session import Session, open_session
from pinproof.lock.resolver import timestamp


class Context:
    def __init__(
        self, arguments: argparse.Namespace, reports: Iterable[str], inputs: Iterable[str | None] = ()
    ) -> None:
        """`reports` are the files that the command will write, and `inputs` are those that it reads."""
        self.out = options.out_folder(arguments, reports, inputs)
        self.settings = options.settings(arguments, self.out)
        self.overrides = options.overrides(arguments)
        self.created = timestamp(datetime.now(UTC))

    @contextlib.contextmanager
    def session(self) -> Iterator[Session]:
        with open_session(self.settings) as session:
            session.before_running = functools.cache(self.out.begin)
            yield session
