"""Receives every value from rewritten code, and writes the fingerprints of a sample that thins out as a run goes on."""

from __future__ import annotations

import contextlib
from _thread import get_ident
from collections.abc import Mapping
from typing import Any, Callable

from pinproof_cell._trace._fingerprint import Fingerprinter, Part, name_of
from pinproof_cell._trace._rewrite import Site

# This many visits to a site are all kept. The gap then grows with the count, so a million visits leave some 350.
EVERY_VISIT_UP_TO = 32
# In a run that takes a closer look, every one of this many steps before a known difference is kept.
WINDOW = 20_000
MOST_VALUES = 300_000
_ELEMENTS_AT_FIRST, _ELEMENTS_LATER = 16_384, 256


class Recorder:
    def __init__(self, write: Callable[..., None], clean: Callable[[str], str], windows: Mapping[str, int]) -> None:
        """`windows` has, for some checks, the step at which the window ends."""
        self._write, self._windows = write, windows
        self._thorough, self._quick = Fingerprinter(clean, _ELEMENTS_AT_FIRST), Fingerprinter(clean, _ELEMENTS_LATER)
        self._sites: list[Site] = []
        self._described: set[int] = set()
        self._room = MOST_VALUES
        # Other threads are not recorded, since the order of their visits is down to chance.
        self._thread: int | None = get_ident()
        self._handles: dict[Site, int] = {}
        self.begin("")

    def register(self, site: Site) -> int:
        """A file that is compiled a second time gets the same sites."""
        if site not in self._handles:
            self._handles[site] = len(self._sites)
            self._sites.append(site)
        return self._handles[site]

    def begin(self, check: str) -> None:
        """Each check is counted from its own start, so that a difference in one does not shift the next."""
        self._step = 0
        self._visits: dict[int, int] = {}
        self._due: dict[int, int] = {}
        self._window_end = self._windows.get(check, 0)

    def seen(self, handle: int, value: Any) -> Any:
        if get_ident() == self._thread:
            self._step = step = self._step + 1
            self._visits[handle] = visit = self._visits.get(handle, 0) + 1
            if visit >= self._due.get(handle, 0):
                self._due[handle] = visit + 1 + visit // EVERY_VISIT_UP_TO
                self._record(handle, visit, value)
            elif step <= self._window_end < step + WINDOW:
                self._record(handle, visit, value)
        return value

    def stop(self) -> None:
        self._thread = None

    def _record(self, handle: int, visit: int, value: Any) -> None:
        site = self._sites[handle]
        if site.kind == "counter" or (site.kind == "callee" and handle in self._described):
            return
        # If reading a value does reach the user's code, as through a subclass, that is no step of the program.
        thread, self._thread = self._thread, None
        # A value that cannot be read, such as a tensor without data, must not become the program's exception.
        with contextlib.suppress(Exception):
            if handle not in self._described:
                self._described.add(handle)
                self._write("site", handle, site._replace(source=name_of(value)) if site.kind == "callee" else site)
            if site.kind != "callee" and (parts := self._parts(handle, visit, value)):
                self._room -= 1
                self._write("value", handle, visit, self._step, parts)
        if self._room:
            self._thread = thread
        else:
            self._write("full")

    def _parts(self, handle: int, visit: int, value: Any) -> dict[str, Part]:
        kind = self._sites[handle].kind
        if kind == "tally":
            count = self._visits.get(handle - 1, 0)
            return {"": Part("", count, f"{count} {value}")}
        if kind == "branch":
            return {"": Part(value, 0, "")}
        return (self._thorough if visit == 1 else self._quick).parts(value, with_attributes=kind == "call")
