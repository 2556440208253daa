"""The shell command that makes a cell's environment again, with uv alone."""

import shlex
from collections import defaultdict
from collections.abc import Mapping

from pinproof.model.results import Result, SourceKind

# It is not `.venv`, which the user may have already.
FOLDER = "tested-env"
# These take the place of the default index, which may have another's package of the same name.
_SOURCE_OPTIONS = {"index": ("--default-index",), "find-links": ("--no-index", "--find-links")}


def needed(result: Result) -> dict[str, str]:
    """The cell's lock, and those of the test tools that a release imports without requiring them."""
    borrowed = {name for names in result.borrowed.values() for name in names}
    return dict(sorted(result.packages.items() | {pin for pin in result.test_tools.items() if pin[0] in borrowed}))


def install_command(result: Result, kinds: Mapping[str, SourceKind]) -> str:
    """It names every release and resolves nothing, so later releases cannot change it.

    The packages that were built from a folder are left out, since results hold no paths.
    """
    by_source: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, version in needed(result).items():
        kind, address = kinds.get(name), result.sources.get(name, "")
        if kind != "folder":
            options = (*_SOURCE_OPTIONS[kind], address) if kind in _SOURCE_OPTIONS else ()
            by_source[options].append(f"{name} @ {address}" if kind == "url" else f"{name}=={version}")
    install = ["uv", "pip", "install", "--python", FOLDER, "--no-deps"]
    steps = [[*install, *options, *wanted] for options, wanted in sorted(by_source.items())]
    return " && ".join(map(shlex.join, [["uv", "venv", "--python", result.python, FOLDER], *steps]))
