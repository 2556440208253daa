"""Collects the warnings that reach the user, each with the line of theirs that led to it."""

from __future__ import annotations

import sys
import warnings
from typing import Any, Callable

from pinproof_cell._trace._own_code import OwnCode


def watch(own: OwnCode, report: Callable[[Any], None]) -> None:
    """`report` gets the warnings that would be printed. Those that the program filters or catches stay its own."""
    module: Any = warnings
    show, usual = module._showwarnmsg, module.showwarning

    def locate(message: Any) -> None:
        message.pinproof_place = own.innermost(sys._getframe())
        # `logging.captureWarnings` and its like take over the printing, and may send a warning nowhere.
        if module.showwarning is not usual:
            report(message)
        show(message)

    module._showwarnmsg, module._showwarnmsg_impl = locate, report
    # Python hides these unless the main script causes them, and they are next year's failures.
    for category in (DeprecationWarning, PendingDeprecationWarning):
        warnings.filterwarnings("default", category=category)
