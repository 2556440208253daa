"""Which writer's files each reading check gets."""

import pytest

from pinproof.run.saved_files import Role, match


def role(check, writer="save", **case):
    """The folder is named after the check, so that a match shows which writer it came from."""
    return Role(check, writer, case, folder=check)


PPO, SAC = role("t.py::save[ppo]", kind="ppo"), role("t.py::save[sac]", kind="sac")
INHERITED = [role("t.py::A::save"), role("t.py::B::save")]


@pytest.mark.parametrize(
    ("reader", "written", "folder"),
    [
        (role("t.py::load"), [role("t.py::dump", "dump"), role("t.py::save")], "t.py::save"),
        (role("t.py::load[sac]", kind="sac"), [PPO, SAC], SAC.folder),
        (role("t.py::load[sac-2]", kind="sac", size="2"), [PPO, SAC], SAC.folder),
        (role("t.py::load[sac]", kind="sac"), [PPO], None),
        (role("t.py::load"), [PPO], None),
        (role("t.py::B::load[x::y]"), INHERITED, "t.py::B::save"),
        (role("other.py::load"), INHERITED, "t.py::A::save"),
    ],
    ids=["function", "case", "more parameters", "writer failed", "fewer parameters", "same class", "other file"],
)
def test_a_reader_gets_the_files_of_its_own_writer(reader, written, folder):
    assert match([reader], written).get(reader.check) == folder
