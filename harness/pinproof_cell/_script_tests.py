"""Reports the tests that a script or a notebook runs itself, since it may end well whatever they found.

Each unittest test, doctest and call of `pytest.main` becomes a check named `script::NAME` or `notebook::NAME`.
"""

from __future__ import annotations

import dis
import functools
import sys
import types
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Callable

from pinproof_cell import _events, _job
from pinproof_cell._on_import import when_imported

_reported: list[str] = []
# The outermost unittest test that is running. Tests that it runs itself may be meant to fail, so they do not count.
_outermost: ContextVar[object] = ContextVar("outermost", default=None)


def watch() -> None:
    when_imported("unittest", _watch_unittest)
    when_imported("doctest", lambda doctest: _after(doctest.DocTestRunner, "run", _doctest_ran))
    when_imported("pytest", lambda pytest: _after(pytest, "main", _pytest_ran))


def watch_in_kernel() -> None:
    """A notebook's code runs in a process of its own, which must first be allowed to report."""
    _events.claim(_job.current()["events"])
    watch()


def report_unrun(script: types.ModuleType, code: types.CodeType) -> None:
    """Say so if a script has come to its end with tests that it never ran."""
    test_case = getattr(sys.modules.get("unittest"), "TestCase", ())
    defined = {name: value for name, value in vars(script).items() if type(value) in (type, types.FunctionType)}
    own = {name: value for name, value in defined.items() if value.__module__ == "__main__"}
    cases = [name for name, value in own.items() if isinstance(value, type) and issubclass(value, test_case)]
    if _reported or not (cases or any(name.startswith("test_") for name in own)):
        return
    used = set(_names_read(code))
    if not (unrun := cases or [name for name in own if name.startswith("test_") and name not in used]):
        return
    said = f"it defines {unrun[0]} and ran no test. To run its tests, name the file test_*.py"
    # The exit code is a verdict only if the script had some other work to do.
    if used & {"main", "run"} or (not cases and (used & own.keys() or _has_statements(code))):
        _events.emit("note", reason=f"The script passed by its exit code alone: {said}.")
    else:
        _events.emit("check", name="script", outcome="error", reason=said)


def _has_statements(code: types.CodeType) -> bool:
    """Whether a module calls or asserts anything, besides importing, defining and assigning."""
    steps = [step.opname for step in dis.get_instructions(code)]
    calls = (one.startswith("CALL") and other == "POP_TOP" for one, other in zip(steps, steps[1:]))
    return any(calls) or "RAISE_VARARGS" in steps


def _names_read(code: types.CodeType) -> Iterator[str]:
    yield from (
        step.argval
        for step in dis.get_instructions(code)
        if step.opname.startswith("LOAD") and step.opcode in dis.hasname
    )
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names_read(inner)


def _after(owner: object, name: str, report: Callable[..., None]) -> None:
    """Call `report` with the result and the arguments of each call of a function."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        report(result, *arguments, **keywords)
        return result

    setattr(owner, name, watched)


def _report(name: str, **fields: Any) -> None:
    _reported.append(name)
    _events.emit("check", name=f"{_job.current()['running']}::{name.removeprefix('__main__.')}", **fields)


def _watch_unittest(unittest: Any) -> None:
    def described(err: Any) -> dict[str, Any]:
        return _events.describe(err[1].with_traceback(err[2]))

    def failed(test: Any, err: Any, **more: Any) -> None:
        _report(test.id(), **described(err), **more)

    def subtest_ended(test: Any, subtest: Any, err: Any) -> None:
        if err:
            _report(test.id(), **_events.in_subtest(described(err), subtest.id()))

    reports: dict[str, Callable[..., None]] = {
        "addSuccess": lambda test: _report(test.id(), outcome="pass"),
        "addSkip": lambda test, reason: _report(test.id(), outcome="unsupported", reason=str(reason)),
        "addError": failed,
        "addFailure": failed,
        "addSubTest": subtest_ended,
        "addExpectedFailure": lambda test, err: failed(test, err, xfail=True),
        "addUnexpectedSuccess": lambda test: _report(test.id(), outcome="fail", signature="unexpected success"),
    }

    def added(report: Callable[..., None], _: None, result: object, test: object, *given: Any, **named: Any) -> None:
        if _outermost.get() is None or _outermost.get() is test:
            report(test, *given, **named)

    for method, report in reports.items():
        _after(unittest.TestResult, method, functools.partial(added, report))
    run = unittest.TestCase.run

    @functools.wraps(run)
    def watched_run(test: object, *given: Any, **named: Any) -> Any:
        before = _outermost.set(_outermost.get() or test)
        try:
            return run(test, *given, **named)
        finally:
            _outermost.reset(before)

    unittest.TestCase.run = watched_run


def _doctest_ran(result: Any, runner: object, test: Any, *_: object, **__: object) -> None:
    if result.failed:
        _report(test.name, outcome="fail", signature=f"{result.failed} of {result.attempted} doctest examples failed")
    elif result.attempted:
        _report(test.name, outcome="pass")


def _pytest_ran(status: int, *_: object, **__: object) -> None:
    if status:
        _report("pytest.main", outcome="fail", signature=f"pytest exit status {int(status)}")
    else:
        _report("pytest.main", outcome="pass")
