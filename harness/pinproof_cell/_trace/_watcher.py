"""Starts what the job's `watch` asks for, in the process that runs the user's code."""

from __future__ import annotations

import atexit
import functools
from typing import Any

from pinproof_cell import _job
from pinproof_cell._trace import _seeds, _text, _tracer, _warnings
from pinproof_cell._trace._journal import Journal
from pinproof_cell._trace._own_code import OwnCode
from pinproof_cell._trace._recorder import Recorder
from pinproof_cell._trace._usage import Usage


class Watcher:
    """In the mode `trace` it records values and warnings. In `measure` and `profile`, time and memory."""

    def __init__(self, job: dict[str, Any]) -> None:
        watch = job["watch"]
        self.own = OwnCode([job["root"], job["folder"]], watch["own_packages"])
        self.write = Journal(watch["journal"]).write
        self.clean = functools.partial(_text.comparable, places=job["places"])
        self.recorder = Recorder(self.write, self.clean, watch["windows"]) if watch["mode"] == "trace" else None
        self._usage = None if self.recorder else Usage(self.own)
        _seeds.fix()
        if self.recorder:
            _tracer.install(self.own, self.recorder)
            _warnings.watch(self.own, self.report_warning)
        if self._usage:
            atexit.register(self.report_usage)
            if watch["mode"] == "profile":
                atexit.register(self._usage.stop)
                self._usage.profile()
        self.begin("" if "rootdir" in job else job["kind"])
        self.write("places", job["places"])

    def begin(self, check: str) -> None:
        """What follows belongs to this check. While pytest collects, there is none."""
        if self.recorder:
            self.write("check", check)
            self.recorder.begin(check)

    def report_warning(self, warning: Any) -> None:
        # When a ResourceWarning comes depends on the garbage collector.
        if self.recorder and not issubclass(warning.category, ResourceWarning):
            text = self.clean(str(warning.message)).strip()
            self.write("warning", warning.category.__name__, text, getattr(warning, "pinproof_place", None))

    def report_usage(self) -> None:
        if self._usage:
            self._usage.report(self.write)


@functools.cache
def current() -> Watcher:
    """The first call starts the watching."""
    return Watcher(_job.current())
