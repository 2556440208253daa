"""Compiled bytecode that cells share from run to run.

Python trusts a .pyc by its header, and a full disk or a power cut can leave the header without the rest.
The import that then raises would look like the library's fault.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from pinproof.system.machine import Interpreter
from pinproof.system.processes import Processes

# Import hooks write under other names, and what they write may depend on the rest of the cell.
_NAME = re.compile(r"(?P<folder>.*/)__pycache__/(?P<module>[^./]+)\.cpython-\d+(?P<by_pytest>-pytest-[\w.]+)?\.pyc")
_LOAD = "import marshal, sys\nfor path in sys.argv[1:]: marshal.loads(open(path, 'rb').read()[16:]).co_code"
_COMPARE = """
import marshal, pathlib, sys, warnings
warnings.simplefilter("error")
for path, source in zip(map(pathlib.Path, sys.argv[1::2]), map(pathlib.Path, sys.argv[2::2])):
    try:
        fresh = compile(source.read_bytes(), source, "exec")
        print(marshal.loads(path.read_bytes()[16:]) == fresh or "-pytest-" in path.name)
    except Exception:
        print(False)
"""
_AT_A_TIME = 400


def source_of(path: str) -> str | None:
    """The module that a file is the bytecode of, or None for any other file."""
    found = _NAME.fullmatch(path)
    return found and f"{found['folder']}{found['module']}.py"


def is_portable(path: str) -> bool:
    """What pytest compiles holds the environment's path, so in another environment its source could not be found."""
    found = _NAME.fullmatch(path)
    return bool(found and not found["by_pytest"])


def all_load(paths: Sequence[str], python: Interpreter, processes: Processes) -> bool:
    return not any(code for _, code, _ in _in_batches(_LOAD, paths, python, processes))


def faithful(sources: Mapping[str, str], python: Interpreter, processes: Processes) -> set[str]:
    """Of these files, each with its source, those that can be loaded in its place and nobody would know.

    That is not so if compiling warns, which a cell may treat as an error, or if an import hook changed the code.
    """
    words, found = [word for pair in sources.items() for word in pair], set()
    for batch, code, output in _in_batches(_COMPARE, words, python, processes):
        if not code and len(answers := output.split()) * 2 == len(batch):
            found |= {path for path, answer in zip(batch[::2], answers, strict=True) if answer == "True"}
    return found


def _in_batches(
    program: str, words: Sequence[str], python: Interpreter, processes: Processes
) -> Iterator[tuple[Sequence[str], int, str]]:
    """Only the Python that wrote bytecode can test it. Give each batch with its exit code and its output."""
    env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    for start in range(0, len(words), _AT_A_TIME):
        batch = words[start : start + _AT_A_TIME]
        yield batch, *processes.capture([python.path, "-I", "-S", "-c", program, *batch], env)
