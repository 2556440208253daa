"""Without arguments, runs a cell in this process. With module names, imports them and then forks for each cell."""

import json
import sys

from pinproof_cell import _launcher


def main() -> None:
    if modules := sys.argv[1:]:
        from pinproof_cell import _preload

        report = _preload.preload(modules)
        # serve() returns only in a forked child, which then runs its job and exits like any Python program.
        _launcher.serve(json.dumps(report))
        _preload.refresh()

    from pinproof_cell import _runner

    _runner.run()
