"""`bump --write` on the files that uv makes, with the real uv."""

import codecs
import shlex
import shutil
import sys

import pytest

from support.locking import AS_OF, VERIFIED, pins_of, publish_releases, shell, snapshot, with_own_uv
from support.sources import asked
from support.user import PYTHON, eventually, find_python

pytestmark = pytest.mark.slow

PYPROJECT = """
[project]
name = "app"
version = "1.0"
requires-python = ">={python}"
dependencies = [
  # Pinned since 1.0.
  {dependencies}
]
{more}
"""
OLD = "-P lib==1.0 -P fine==1.0"


@pytest.fixture
def user(user, index, tmp_path):
    publish_releases(index)
    user.write("job.py", "import lib, fine")
    return with_own_uv(user, tmp_path)


def project(user, dependencies='"lib", "fine"', more="", python=PYTHON):
    return user.write("pyproject.toml", PYPROJECT.format(dependencies=dependencies, more=more, python=python))


def bump(user, file, *options, code=0):
    ran = user("bump", file, "job.py", "--json", *AS_OF, *options)
    assert ran.code == code, ran.stdout + ran.stderr
    return ran.json


def wrap_uv(user, tmp_path, code):
    """Put a uv on the user's PATH that runs a line of shell after the real one has locked."""
    real = shutil.which("uv", path=user.env["PATH"])
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uv").write_text(f'#!/bin/sh\n{real} "$@" || exit\nUV={real}\n{code}\n')
    (tmp_path / "bin/uv").chmod(0o755)
    user.env["PATH"] = f"{tmp_path / 'bin'}:{user.env['PATH']}"


def test_a_lock_gets_the_verified_versions_and_pins_move_with_it_in_a_file_that_is_otherwise_the_same(user):
    more = "[dependency-groups]\ndev = ['Fine == 1.0']  # fine==1.0\n[build-system]\nrequires = []\n"
    path = project(user, "'lib==1.0',  # not 1.0.1\n  'fine>=1.0',", more + "[tool.uv]\npackage = false")
    path.write_bytes(before := path.read_bytes().replace(b"\n", b"\r\n"))
    shell(user, "uv lock")
    answer = bump(user, "uv.lock", "--write")
    assert pins_of(user, "uv.lock") == VERIFIED
    assert [each["package"] for each in answer["upgraded"]] == ["fine", "lib"]
    assert path.read_bytes() == before.replace(b"'lib==1.0'", b"'lib==2.0'").replace(b"== 1.0", b"== 2.0")
    assert "constraints" not in (user.folder / "uv.lock").read_text()
    shell(user, "uv lock --check")
    assert snapshot(user).keys() == {"job.py", "pyproject.toml", "uv.lock"}


@pytest.mark.parametrize(
    ("file", "making"),
    [
        ("uv.lock", f"uv lock {OLD}"),
        ("pylock.toml", f"uv lock {OLD} && uv export -o pylock.toml"),
        ("deploy/pins.txt", f"uv lock {OLD} && mkdir deploy && uv export --frozen --no-dev > deploy/pins.txt"),
        ("pylock.toml", f"uv pip compile pyproject.toml {OLD} -o pylock.toml"),
        (
            "deploy/pins.txt",
            f"mkdir deploy && cd deploy && uv pip compile ../*.toml --generate-hashes {OLD} -o pins.txt",
        ),
    ],
)
def test_the_printed_command_does_what_write_does(user, file, making):
    project(user)
    shell(user, making)
    before = snapshot(user)
    ran = user("bump", file, "job.py", *AS_OF)
    assert ran.stdout.endswith("2 pins can be upgraded, 1 held back.\n"), ran.stdout + ran.stderr
    assert snapshot(user) == before
    command = ran.stdout.partition("To upgrade, run\n")[2].splitlines()[0]
    assert "pinproof" not in command
    shell(user, command)
    assert pins_of(user, file) == VERIFIED
    by_command = snapshot(user)
    for name, content in before.items():
        (user.folder / name).write_bytes(content)
    assert bump(user, file, "--write")["command"] is None
    for name, content in snapshot(user).items():
        assert content.splitlines()[:2] == before[name].splitlines()[:2]
        assert content.splitlines()[2:] == by_command[name].splitlines()[2:]


def test_pins_in_the_input_files_move_but_a_constraint_holds_and_the_encoding_stays(user):
    user.write("needs/base.in", "lib == 1.0  # why\n")
    user.write("needs/held.txt", "fine==1.0\n")
    user.write("needs/all.in", "-r base.in\n-c held.txt\nfine\n")
    text = shell(user, "uv pip compile needs/all.in --generate-hashes")
    path = user.folder / "needs/all.txt"
    path.write_bytes(codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"))
    answer = bump(user, "needs/all.txt")
    assert "fine 2.0 was not tried, since needs/held.txt, line 1 requires fine==1.0." in answer["notes"]
    shell(user, f"{shlex.quote(sys.executable)} -m {answer['command']}")
    assert pins_of(user, "needs/all.txt") == VERIFIED | {"fine": "1.0"}
    assert (user.folder / "needs/base.in").read_text() == "lib == 2.0  # why\n"
    assert path.read_bytes().startswith(codecs.BOM_UTF16_LE + "\r\n".join(text.split("\n")[:3]).encode("utf-16-le"))


@pytest.mark.parametrize(("kind", "said"), [("override", "overrides it with"), ("constraint", "requires")])
def test_a_range_a_constraint_and_an_override_are_obeyed_and_named(user, kind, said):
    before = project(user, '"lib<2", "fine"', f'[tool.uv]\n{kind}-dependencies = ["fine==1.0"]').read_text()
    shell(user, "uv lock")
    answer = bump(user, "uv.lock", "--write")
    assert (answer["upgraded"], (user.folder / "pyproject.toml").read_text()) == ([], before)
    assert "lib 3.0 was not tried, since pyproject.toml requires lib<2." in answer["notes"]
    assert f"fine 2.0 was not tried, since pyproject.toml {said} fine==1.0." in answer["notes"]


def test_a_workspace_member_s_pin_moves_and_another_python_keeps_the_release_that_it_can_install(user, index):
    index.publish("wide", "1.0")
    index.publish("wide", "1.5")
    user.write("job.py", "import lib, fine, wide")
    index.publish("wide", "2.0", headers=f"Requires-Python: >={PYTHON}")
    project(
        user, '"wide", "fine", "part"', '[tool.uv]\nworkspace.members = ["p*"]\nsources.part.workspace = true', "3.9"
    )
    member = "[project]\nname = 'part'\nversion = '1'\ndependencies = ['lib=={}']\n[tool.uv]\npackage = false\n"
    user.write("part/pyproject.toml", member.format("1.0"))
    shell(user, f"uv lock {OLD} -P wide==1.0")
    bump(user, "uv.lock", "--write")
    assert pins_of(user, "uv.lock") == VERIFIED | {"wide": "2.0"}
    assert (user.folder / "part/pyproject.toml").read_text() == member.format("2.0")
    assert 'name = "wide"\nversion = "1.0"' in (user.folder / "uv.lock").read_text()
    shell(user, "uv lock --check")


@pytest.mark.parametrize(
    ("marker", "source", "refusal"),
    [
        ("python_version < '3.10'", "", None),
        ("python_version < '3.10'", "raise ValueError('the bug')", "job (Python 3.9)"),
        ("sys_platform == 'win32'", "", "The pins of helper changed for Windows"),
    ],
)
def test_what_the_tool_locks_for_another_python_or_platform_has_to_be_safe_too(user, index, marker, source, refusal):
    find_python("3.9")
    index.publish("helper", "1.0", source)
    index.publish("wide", "1.0")
    index.publish(
        "wide", "2.0", "import sys\nif sys.version_info < (3, 10): import helper", requires=[f"helper; {marker}"]
    )
    user.write("job.py", "import wide")
    project(user, '"wide"', python="3.9")
    shell(user, "uv lock -P wide==1.0")
    notes = " ".join(bump(user, "uv.lock", "--write", code=3 if refusal else 0)["notes"])
    assert pins_of(user, "uv.lock") == {"wide": "1.0" if refusal else "2.0"}
    assert refusal in notes if refusal else "helper" not in notes


def test_a_lock_is_not_written_if_it_drops_a_package_that_a_target_imports(user):
    user.write("job.py", "import lib, old")
    project(user)
    shell(user, f"uv lock {OLD}")
    before = snapshot(user)
    answer = bump(user, "uv.lock", "--write", code=3)
    assert (answer["verified"], answer["upgraded"], snapshot(user)) == (False, [], before)
    assert "uv drops these, which nothing requires any more: old." in answer["notes"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("echo 'out of luck'; exit 1", "`uv lock` failed"),
        ("$UV lock -P new", "it has new 3.0 in place of 2.0"),
        ("sed -i.bak 's,/simple,/other,' uv.lock", "it takes fine from"),
        ("sed -i.bak 's,http://,http://me:hunter22@,' uv.lock", "put a password into uv.lock"),
    ],
)
def test_if_the_tool_fails_or_locks_something_else_the_files_are_as_they_were(user, tmp_path, fault, message):
    project(user, '"lib==1.0", "fine==1.0"')
    shell(user, "uv lock")
    before = snapshot(user)
    wrap_uv(user, tmp_path, f'case "$*" in *--check) {fault};; esac')
    error = bump(user, "uv.lock", "--write", code=3)["error"]
    assert message in error
    assert "These were verified: fine 2.0, lib 2.0" in error
    assert "hunter22" not in error
    assert snapshot(user) == before


def test_killed_after_the_tool_has_locked_it_leaves_the_files_as_they_were(user, tmp_path):
    project(user, '"lib==1.0", "fine==1.0"')
    shell(user, "uv lock")
    before = snapshot(user)
    wrap_uv(user, tmp_path, f"touch {tmp_path}/locked; sleep 100")
    with user.start("bump", "uv.lock", "job.py", "--write", env={"TMPDIR": tmp_path}) as process:
        eventually(lambda: (tmp_path / "locked").exists() or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        process.kill()
    eventually(lambda: not user.processes())
    assert snapshot(user) == before


def test_an_index_url_with_a_password_reaches_the_tool_and_no_file(user, index):
    user.write("pins.in", "lib\nfine")
    shell(user, f"uv pip compile pins.in --generate-hashes --emit-index-url {OLD} -o pins.txt")
    index.credentials = "me:hunter22"
    del user.env["UV_DEFAULT_INDEX"]
    answer = bump(user, "pins.txt", "--write", "--index-url", index.url.replace("//", "//me:hunter22@"))
    assert pins_of(user, "pins.txt") == VERIFIED
    assert b"hunter22" not in b"".join([*snapshot(user).values(), str(answer).encode()])


@pytest.mark.parametrize(
    ("file", "making", "is_typed"),
    [("uv.lock", "uv lock", False), ("pins.txt", "uv pip compile pyproject.toml --generate-hashes -o pins.txt", True)],
)
def test_the_tool_asks_for_a_private_package_only_where_it_came_from(user, index, new_index, file, making, is_typed):
    private = new_index()
    for version in ("1.0", "2.0"):
        wheel = private.publish("acme", version, "IS_PRIVATE = True")
        index.publish("acme", version)
    user.write("job.py", "from acme import IS_PRIVATE")
    project(user, '"acme", "old"')
    shell(user, f"UV_INDEX={private.url} {making} -P acme==1.0")
    bump(user, file, "--write", *["--index", private.url] * is_typed)
    assert wheel.hash in (user.folder / file).read_text()
    assert not asked(index, "acme")
