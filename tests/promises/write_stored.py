"""How the locks and results in stored/ were made, with the `pinproof` command of commit e23ed2c.

    PYTHONPATH=tests python tests/promises/write_stored.py PATH/TO/pinproof

They stand for files that users keep, so never write them again with a later pinproof to make a test pass.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from promises.world import STORED, copy_project, publish_locked_releases
from support.index import Index


def main(command):
    shutil.rmtree(STORED / "project/locks", ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch, closing(Index()) as index:
        publish_locked_releases(index)
        project = copy_project(Path(scratch, "project"))
        env = {**os.environ, "PINPROOF_CACHE_DIR": f"{scratch}/cache", "UV_DEFAULT_INDEX": index.url, "TOKEN": "passed"}
        subprocess.run([command, "lock"], cwd=project, env=env, check=True)
        shutil.copytree(project / "locks", STORED / "project/locks")
        runs = {"shard-1": ["--shard", "1/2"], "shard-2": ["--shard", "2/2"], "whole": []}
        for name, options in runs.items():
            subprocess.run(
                [command, "run", "--repeat", "2", "--seed", "7", "--out", name, *options], cwd=project, env=env
            )
            (STORED / name).mkdir(exist_ok=True)
            shutil.copy(project / name / "results.json", STORED / name)


if __name__ == "__main__":
    main(sys.argv[1])
