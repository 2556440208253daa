"""A stored result is reused only by the very code that observed it."""

import shutil
from pathlib import Path

import pytest

import pinproof
import pinproof_cell
from support.user import REUSABLE


@pytest.mark.slow
@pytest.mark.own_process
def test_a_change_anywhere_in_pinproof_discards_stored_results(user, tmp_path):
    for package in (pinproof, pinproof_cell):
        shutil.copytree(Path(package.__file__).parent, tmp_path / "copy" / package.__name__)
    user.script("job.py", "", settings=REUSABLE)

    def is_reused():
        return user.run("job.py", env={"PYTHONPATH": tmp_path / "copy"}).only["cached"]

    assert [is_reused(), is_reused()] == [False, True]
    for module in ("pinproof/a_new_folder/module.py", "pinproof_cell/_compare.py"):
        path = tmp_path / "copy" / module
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            file.write("CHANGED = True\n")
        assert not is_reused(), module
