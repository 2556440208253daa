"""What the processes of a cell loaded: modules, native libraries, data files and programs."""

from collections.abc import Sequence

import msgspec

# This stands among the packages for the user's own files, and for the command that they gave.
PROJECT = ""


class Loaded(msgspec.Struct, frozen=True):
    # The packages of which any file was loaded, whoever asked for it.
    packages: frozenset[str] = frozenset()
    # For each package, those of which its code was the first in some process to load a file.
    uses: dict[str, frozenset[str]] = {}
    # The user's own source files that ran. One from the user's wheel has its path within site-packages.
    files: frozenset[str] = frozenset()


def in_any(runs: Sequence[Loaded]) -> Loaded:
    askers = {name for run in runs for name in run.uses}
    return Loaded(
        frozenset(name for run in runs for name in run.packages),
        {asker: frozenset(name for run in runs for name in run.uses.get(asker, ())) for asker in askers},
        frozenset(file for run in runs for file in run.files),
    )
