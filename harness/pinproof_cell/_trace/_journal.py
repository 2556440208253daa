"""The file in which a watched run leaves what it saw, as one JSON array a line."""

from __future__ import annotations

import json
import os

# A test may patch any of these. In a tuple, even pyfakefs does not find them.
_UNPATCHED = os.getpid, os.open, os.write, os.close, json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Journal:
    def __init__(self, path: str) -> None:
        self._path = path
        self._process = os.getpid()

    def write(self, *fields: object) -> None:
        """A fork writes nothing. The file is opened each time, because a program may close every descriptor."""
        getpid, create, write, close, encode = _UNPATCHED
        if getpid() == self._process:
            line = (encode(fields) + "\n").encode(errors="replace")
            descriptor = create(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            write(descriptor, line)
            close(descriptor)
