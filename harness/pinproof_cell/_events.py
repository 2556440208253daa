"""The cell's account of itself: a JSON line an event, so that a crash loses nothing that came before."""

from __future__ import annotations

import errno
import json
import os
import re
import socket
import traceback
from collections.abc import Iterator
from typing import Any

from pinproof_cell._compare import Mismatch
from pinproof_cell._context import LackingHere, Unsupported
from pinproof_cell._signature import signature

# The name of a check for what goes wrong before, between or after the real ones.
SESSION = "(session)"
_DETAIL_LIMIT = 8000
_SHORTAGES = (errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENETUNREACH, errno.EHOSTUNREACH)
_NO_MEMORY = re.compile(r"can't allocate memory|out of memory|std::bad_alloc")

_writer = 0
_path = ""


def claim(path: str) -> None:
    """Make this process the one that reports. Processes that a check starts or forks stay silent."""
    global _writer, _path
    _writer, _path = os.getpid(), path


def emit(event: str, **fields: Any) -> None:
    if os.getpid() == _writer:
        with open(_path, "a", encoding="utf-8", errors="replace") as events:
            events.write(json.dumps({"event": event, **fields}, ensure_ascii=False) + "\n")


def describe(error: BaseException, detail: str | None = None) -> dict[str, Any]:
    """The fields of a `check` event for a check that raised. A `transient` one is not stored."""
    if isinstance(error, Unsupported):
        return {
            "outcome": "unsupported",
            "reason": str(error),
            "raised": True,
            "transient": isinstance(error, LackingHere),
        }
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return {"outcome": "error", "reason": f"the disk is full: {cause.strerror}"}
    if detail is None:
        detail = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    if len(detail) > _DETAIL_LIMIT:
        detail = f"{detail[: _DETAIL_LIMIT // 4]}\n[...]\n{detail[-_DETAIL_LIMIT * 3 // 4 :]}"
    return {
        "outcome": "wrong" if isinstance(error, Mismatch) else "fail",
        "signature": signature(error),
        "detail": detail,
        "transient": any(map(_may_pass, causes)) or bool(_NO_MEMORY.search(detail)),
    }


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Libraries wrap what the system raised."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _may_pass(error: BaseException) -> bool:
    """Whether the memory, the network or the load had a hand in it, so that the next run may differ."""
    kinds = (MemoryError, ConnectionError, TimeoutError, socket.timeout, socket.gaierror)
    short = isinstance(error, OSError) and error.errno in _SHORTAGES
    return short or isinstance(error, kinds) or type(error).__name__ in ("HTTPError", "TimeoutExpired")
