"""The pytest plugin of a cell. It reports each step of the run as an event, and configures hypothesis."""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import hypothesis
import pytest

from pinproof_cell import _events
from pinproof_cell._context import profile
from pinproof_cell._exchange_plugin import Exchange
from pinproof_cell._names import names_check

_JOB = json.loads(Path(os.environ["PINPROOF_JOB"]).read_text())


def _load_hypothesis_profile() -> None:
    """This runs at import, before any conftest, so that a conftest can still load a profile of its own."""
    sizes: dict[str, Any] = {}
    if profile() == "deep":
        sizes = {"max_examples": 300}
    elif _JOB["kind"] == "scenario":
        sizes = {"max_examples": 20, "stateful_step_count": 20}
    hypothesis.settings.register_profile(
        "pinproof",
        derandomize="PINPROOF_SEED" not in os.environ,
        database=None,
        # A busy machine must not change a verdict.
        deadline=None,
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
        report_multiple_bugs=False,
        phases=[phase for phase in hypothesis.Phase if phase.name != "explain"],
        **sizes,
    )
    hypothesis.settings.load_profile("pinproof")


_load_hypothesis_profile()
_root = Path()


def _name(node_id: str) -> str:
    """Rewrite a pytest node id so that its path is relative to the target's folder, not to the project's root."""
    file, separator, rest = node_id.partition("::")
    return os.path.relpath(_root / file, os.environ["PINPROOF_TARGET_DIR"]) + separator + rest


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    global _root
    _root = early_config.rootpath
    outcome = yield
    if outcome.excinfo and (cause := outcome.excinfo[1].__cause__):
        _events.emit("check", name="conftest.py", **_events.describe(cause))


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Exchange(_JOB, _name), "pinproof-exchange")
    if os.environ["PINPROOF_DEVICE"] == "simulated" and hasattr(config.option, "dist"):
        config.option.dist = "no"  # The simulation would not be active in pytest-xdist's workers.


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, pytest.Module):
        _events.emit("begin", name=_name(collector.nodeid))


def pytest_exception_interact(call: pytest.CallInfo[Any], report: Any) -> None:
    if report.when == "collect" and call.excinfo:
        error = call.excinfo.value
        if isinstance(error, pytest.Collector.CollectError) or type(error).__name__ == "ConftestImportFailure":
            error = error.__cause__ or error
        report.pinproof = _events.describe(error, report.longreprtext)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    report = (yield).get_result()
    _note_broken_import(report, getattr(report, "call", None))


def _note_broken_import(report: Any, call: pytest.CallInfo[Any] | None) -> None:
    """Turn a skip into a failure if `importorskip` skipped because an installed package fails to import."""
    if report.skipped and call and call.excinfo:
        for frame, _ in traceback.walk_tb(call.excinfo.tb):
            if frame.f_code is pytest.importorskip.__code__:
                report.pinproof = _import_failure(frame.f_locals["modname"])


@functools.cache
def _import_failure(module: str) -> dict[str, Any]:
    try:
        # Only top-level packages count, because a submodule may rightly need an optional dependency.
        if "." not in module and importlib.util.find_spec(module):
            importlib.import_module(module)
    except Exception as error:
        return {**_events.describe(error), "reason": f"importorskip hides that {module} is installed and broken"}
    return {}


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        _events.emit("check", name=_name(report.nodeid), **_fields(report))
    _events.emit("end", name=_name(report.nodeid))


def pytest_collection_finish(session: pytest.Session) -> None:
    _events.emit("collected", names=[_name(item.nodeid) for item in session.items])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(ids: list[str]) -> None:
    _events.emit("collected", names=[_name(node_id) for node_id in ids])


def pytest_runtest_logstart(nodeid: str) -> None:
    _events.emit("begin", name=_name(nodeid))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    """Turn off hypothesis's shrinking for a check with a known issue, where it would waste most of the run."""
    if not any(names_check(pattern, _name(item.nodeid)) for pattern in _JOB["known_failures"]):
        yield
        return
    phases = (hypothesis.Phase.explicit, hypothesis.Phase.generate)
    test: Any = getattr(item, "function", None)
    # @given stored its settings on the function, so they are replaced there, as hypothesis's own plugin does.
    own = getattr(test, "_hypothesis_internal_use_settings", None)
    if own:
        test._hypothesis_internal_use_settings = hypothesis.settings(own, phases=phases)
    hypothesis.settings.register_profile("pinproof-before", hypothesis.settings())
    hypothesis.settings.register_profile("pinproof-known", hypothesis.settings(), phases=phases)
    hypothesis.settings.load_profile("pinproof-known")
    yield
    hypothesis.settings.load_profile("pinproof-before")
    if own:
        test._hypothesis_internal_use_settings = own


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    _note_broken_import(report, call)
    if call.excinfo and (report.failed or hasattr(report, "wasxfail")):
        # This is kept on the report, because pytest-xdist sends only reports back from its workers.
        report.pinproof = _events.describe(call.excinfo.value, report.longreprtext)
        if isinstance(call.excinfo.value, hypothesis.errors.Flaky):
            report.pinproof["outcome"] = "flaky"


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    # Setting up and tearing down can fail a check, but only the call can pass it.
    if report.when == "call" or not report.passed:
        _events.emit("check", name=_name(report.nodeid), **_fields(report))


def pytest_runtest_logfinish(nodeid: str) -> None:
    _events.emit("end", name=_name(nodeid))


def _fields(report: pytest.TestReport | pytest.CollectReport) -> dict[str, Any]:
    fields: dict[str, Any] = getattr(report, "pinproof", {})
    if report.passed:
        return {"outcome": "pass"}
    if report.skipped and hasattr(report, "wasxfail"):
        reason = f"xfail: {report.wasxfail}".rstrip(": ")
        return {"outcome": "fail", "signature": reason, "reason": reason, **fields, "xfail": True}
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else report.longreprtext
        return fields or {"outcome": "unsupported", "reason": reason.removeprefix("Skipped: ")}
    if not report.failed:  # The test failed, and a plugin such as pytest-rerunfailures is running it again.
        return {**fields, "outcome": "flaky"}
    return fields or {"outcome": "fail", "signature": report.longreprtext.strip().rpartition("\n")[2][:400]}
