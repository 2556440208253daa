"""How the locks and results in stored/ were made, each with the `pinproof` command of its own commit.

    PYTHONPATH=tests python tests/promises/write_stored.py COMMIT PATH/TO/pinproof

They stand for files that users keep, so never write them again with a later pinproof to make a test pass.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from promises.world import RELEASES, locked_sources


def main(release, command):
    locks = release.folder / "project" / release.locks
    shutil.rmtree(locks, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch, locked_sources(Path(scratch)) as sources:
        project = release.copy_project(Path(scratch, "project"))
        env = {**os.environ, "PINPROOF_CACHE_DIR": f"{scratch}/cache", **sources.env}
        subprocess.run([command, "lock"], cwd=project, env=env, check=True)
        shutil.copytree(project / release.locks, locks)
        runs = {"shard-1": ["--shard", "1/2"], "shard-2": ["--shard", "2/2"], "whole": []}
        for name, options in runs.items():
            subprocess.run([command, "run", *release.options, "--out", name, *options], cwd=project, env=env)
            (release.folder / name).mkdir(exist_ok=True)
            shutil.copy(project / name / "results.json", release.folder / name)


if __name__ == "__main__":
    main(RELEASES[sys.argv[1]], sys.argv[2])
