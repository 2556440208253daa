"""The lists that people paste into bug reports: the output of `pip list`, `conda list` and torch's `collect_env`."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinproof.base.errors import InputError
from pinproof.pinfiles.location import Location
from pinproof.pinfiles.model import Entry, PinFile, Unindexed

_PIP_HEADER = re.compile(r"(?m)^\s*Package\s+Version\b")
_COLLECTED = re.compile(r"(?m)^\s*\[(pip3?|conda)\] ")
_CONDA_HEADER = re.compile(r"(?m)^\s*#\s*(Name\s+Version\s+Build|packages in environment at )")
# A name, a version and perhaps more columns. No line of a requirements file looks like this.
_ROW = re.compile(r"(?P<name>\w[\w.-]*)(?:\s+|==)(?P<version>\d\S*)(?:\s+(?P<rest>.*))?")
_BARE_ROW = re.compile(r"[A-Za-z_][\w.-]*\s+\d[\w.!+-]*(\s+\S+){0,2}")
_PYTHON = re.compile(r"(?m)^\s*(?:Python version: |(?:\[conda\] )?python\s+)(3\.\d+)")
# What surrounds a pasted list: a fence, a rule, a comment, a prompt, or pip's own remarks.
_SURROUNDINGS = re.compile(
    r"(```|~~~|---|#|\[notice\]|WARNING|DEPRECATION|Note:|Package\s+Version).*|.*\b(pip3?|conda) list\b.*|"
)
_CONDA_NAMES = {"pytorch": "torch", "matplotlib-base": "matplotlib", "msgpack-python": "msgpack", "pytables": "tables"}
_CONDA_ONLY = re.compile(
    r"(ana)?conda(-.*)?|(lib)?mamba.*|mkl[-_].*|.*-base|pytorch-(cuda|mutex)|py-opencv|brotli-python"
)


def is_pasted(text: str) -> bool:
    lines = [line for line in map(str.strip, text.splitlines()) if not _SURROUNDINGS.fullmatch(line)]
    rows = [bool(_BARE_ROW.fullmatch(line)) for line in lines]
    # conda's header is also a comment, as any requirements file may have.
    is_table = any(rows) and (all(rows) or bool(_CONDA_HEADER.search(text)))
    return is_table or bool(_PIP_HEADER.search(text) or _COLLECTED.search(text))


def read(location: Location, text: str) -> PinFile:
    entries: dict[str, Entry] = {}
    unindexed, not_python, ignored = [], [], []
    for where, row, from_conda in _rows(location, text):
        name, rest = canonicalize_name(row["name"]), row["rest"] or ""
        if from_conda and "pypi" not in rest:
            name = canonicalize_name(_CONDA_NAMES.get(name, name))
            # conda names the build of a Python package for its Python, as in `py311h64a7726_0` or `pyhd8ed1ab_0`.
            if not re.search(r"(^|_)py", rest) or _CONDA_ONLY.fullmatch(name):
                not_python += [name] if name != "python" else []
                continue
        if not from_conda and re.search(r"[/\\]", rest):  # pip gives the folder of an editable project.
            unindexed.append(Unindexed(name, where, wanted=False))
            ignored.append(
                f"{where}: {name} was installed from a folder. If the target needs it, give that with --with."
            )
            continue
        try:
            # collect_env lists pip's view first, and that is the one that Python imports.
            entries.setdefault(name, Entry(name, where, str(Version(row["version"]))))
        except InvalidVersion:
            ignored.append(f"{where}: {name} has no valid version, so it was left out.")
    if not_python:
        more = f" and {len(not_python) - 5} more" if not_python[5:] else ""
        ignored.append(f"{location}: these are conda's own, and were left out: {', '.join(not_python[:5])}{more}.")
    python = _PYTHON.search(text)
    return PinFile(
        str(location), tuple(entries.values()), tuple(unindexed), tuple(ignored), f"=={python[1]}.*" if python else ""
    )


def _rows(location: Location, text: str) -> Iterator[tuple[str, re.Match[str], bool]]:
    """Each package's line, with its place and whether conda wrote it."""
    is_collected, is_conda = bool(_COLLECTED.search(text)), bool(_CONDA_HEADER.search(text))
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        where = f"{location}, line {number}"
        if is_collected:  # Its other lines describe the machine, or say that a tool had nothing to list.
            if (tool := _COLLECTED.match(line)) and (row := _ROW.fullmatch(line[tool.end() :].strip())):
                yield where, row, tool[1] == "conda"
        elif row := _ROW.fullmatch(line):
            yield where, row, is_conda or bool(re.fullmatch(r"\w+(\.\w+)*_\w+(\s+\S+)?", row["rest"] or ""))
        elif not _SURROUNDINGS.fullmatch(line) and not (is_conda and len(line.split()) in (3, 4)):
            raise InputError(
                f"{where}: this is not a package and its version, as `pip list` or `conda list` prints them."
            )
