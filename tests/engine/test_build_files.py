"""A project's datasets are not read or copied in order to build it."""

import os

from pinproof.lock.build_files import build_files, without_data
from support.user import User


def test_data_outside_the_packages_is_left_out_and_all_else_stays(tmp_path):
    project = User(tmp_path)
    needed = ["pyproject.toml", "csrc/a.c", "data/prepare.py", "src/mine/__init__.py", "src/mine/weights/model.pt"]
    for name in (
        *needed,
        "build/lib/old.py",
        "last.ckpt",
        "runs/1/model.pt",
        *(f"data/{n % 50}/{n}" for n in range(1001)),
    ):
        path = project.write(name)
        if path.suffix in (".pt", ".ckpt"):
            os.truncate(path, 10**8)
    assert without_data(tmp_path, build_files(tmp_path)) == sorted(tmp_path / name for name in needed)
