"""`run JOB` runs one cell in this process; `serve [MODULE...]` imports modules, then forks for each job."""

import json
import sys

from pinproof_cell import _launcher


def main() -> None:
    mode, *arguments = sys.argv[1:]
    if mode == "run":
        job = arguments[0]
    else:
        from pinproof_cell import _preload

        parent = _preload.Preloader(arguments)
        # serve() returns only in a forked child, which then runs its job and exits like any Python program.
        request = _launcher.serve(json.dumps(parent.report()))
        parent.become(request["argv"][0], request["env"])
        job = request["argv"][-1]

    from pinproof_cell import _runner

    _runner.run(job)


if __name__ == "__main__":
    del sys.path[0]  # `python -m` put the working folder there, and a target must not import from it.
    main()
