"""Starts what the job's `watch` asks for, in the process that runs the user's code."""

from __future__ import annotations

import atexit
import functools
import sys
from typing import Any

from pinproof_cell import _events, _job, _record
from pinproof_cell._trace import _seeds, _text, _tracer, _warnings
from pinproof_cell._trace._own_code import OwnCode
from pinproof_cell._trace._recorder import Recorder
from pinproof_cell._trace._usage import Usage


class Watcher:
    """The modes `measure` and `profile` record costs. `listen` adds output and warnings, and `trace` has values too.

    Tracing would distort the costs, so a traced run has none.
    """

    def __init__(self, job: dict[str, Any]) -> None:
        watch = job["watch"]
        self.own = OwnCode([job["root"], job["folder"]], watch["own_packages"])
        self._journal = watch["journal"]
        self.clean = functools.partial(_text.comparable, places=job["places"])
        self.recorder = Recorder(self.write, self.clean, watch["windows"]) if watch["mode"] == "trace" else None
        self.is_listening = watch["mode"] in ("listen", "trace")
        self._usage = None if self.recorder else Usage(self.own)
        self._check = ""
        _seeds.fix(lambda: (self._check, self.own.innermost(sys._getframe())))
        if self.recorder:
            _tracer.install(self.own, self.recorder)
            _record.listeners.append(lambda name: self.write("recorded", name, self.own.innermost(sys._getframe())))
        if self.is_listening:
            _warnings.watch(self.own, self.report_warning)
        if self._usage:
            atexit.register(self.report_usage)
            if watch["mode"] == "profile":
                atexit.register(self._usage.stop)
                self._usage.profile()
        self.begin(job.get("running", ""))
        self.write("places", job["places"])

    def write(self, *fields: object) -> None:
        _events.append(self._journal, fields)

    def begin(self, check: str) -> None:
        """What follows belongs to this check. While pytest collects, there is none."""
        self._check = check
        if self.is_listening:
            self.write("check", check)
        if self.recorder:
            self.recorder.begin(check)
        if self._usage:
            self._usage.begin(check)

    def end_test(self) -> None:
        if self._usage:
            self._usage.end()

    def report_warning(self, warning: Any) -> None:
        # When a ResourceWarning comes depends on the garbage collector.
        if self.is_listening and not issubclass(warning.category, ResourceWarning):
            text = self.clean(str(warning.message)).strip()
            self.write("warning", warning.category.__name__, text, getattr(warning, "pinproof_place", None))

    def report_usage(self) -> None:
        if self._usage:
            self._usage.report(self.write)


@functools.cache
def current() -> Watcher:
    """The first call starts the watching."""
    return Watcher(_job.current())
