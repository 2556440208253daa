"""Keeps a known failure of a property from hiding its other cases.

hypothesis stops at the first case that fails, and a failing `@example` keeps it from generating any.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pytest

from pinproof_cell import _hypothesis
from pinproof_cell._job import check_name
from pinproof_cell._names import names_check
from pinproof_cell._signature import signature

_LONGEST_CASE = 2000


class KnownFailures:
    """A pytest plugin. It holds back a known failure until all cases have run, and lets any other failure through."""

    def __init__(self, known: Sequence[tuple[str, str]]) -> None:
        self._known = known
        self._held: BaseException | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        patterns = [wanted for check, wanted in self._known if names_check(check, check_name(item.nodeid))]
        handle = getattr(getattr(item, "function", None), "hypothesis", None)
        if not patterns:
            yield
        elif handle and not inspect.iscoroutinefunction(handle.inner_test):
            with self._holding(handle, patterns):
                yield
        else:
            # The cases of a state machine are out of reach, so its known failure is only spared the shrinking.
            with _hypothesis.without_shrinking():
                yield

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self) -> None:
        """pytest gets here only if the test itself raised nothing."""
        held, self._held = self._held, None
        if held:
            raise held

    @contextlib.contextmanager
    def _holding(self, handle: Any, patterns: Sequence[str]) -> Iterator[None]:
        inner = handle.inner_test

        @functools.wraps(inner)
        def one_case(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            try:
                return inner(*arguments, **keywords)
            except (Exception, pytest.fail.Exception) as error:
                # hypothesis steers itself with exceptions, as in `assume`.
                is_steering = isinstance(error, sys.modules["hypothesis.errors"].HypothesisException)
                if is_steering or not any(re.search(pattern, signature(error)) for pattern in patterns):
                    raise
                if self._held is None:
                    case = f"The first case that failed: {keywords!r}"[:_LONGEST_CASE]
                    vars(error).setdefault("__notes__", []).append(case)
                    self._held = error
                return None

        handle.inner_test = one_case
        yield
        handle.inner_test, self._held = inner, None
