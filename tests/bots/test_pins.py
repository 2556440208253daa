"""Every way of keeping pins gives the same versions as a clean file, or a message that names the line."""

import codecs
import os
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from pinproof.errors import CouldNotTell, InputError
from pinproof.pins import read_pins
from pinproof.pins.markers import for_python
from pinproof.pins.rewrite import Editable

MARKERS = {**for_python("3.11"), "sys_platform": "linux", "platform_system": "Linux"}
CLEAN = "my-lib==1.0\ntorch==2.1.0\n"
VERSIONS = {"my-lib": "1.0", "torch": "2.1.0"}
SPELLINGS = {
    "names": "My_Lib==1.0\nTORCH==2.1.0",
    "spaces": "\n  my.lib == 1.0\t\n\n\ttorch (==2.1.0)  \n",
    "comments": "# my-lib==9\nmy-lib==1.0  # was ==0.9 \\\ntorch==2.1.0\n    # via my-lib\n",
    "continued": "my-lib\\\n==1.0\ntorch==2.1.0 \\",
    "extras": "my-lib[a, b]==1.0\ntorch===2.1.0\n",
    "markers": "my-lib==1.0; python_version >= '3.11'\nmy-lib==0.9; python_version < '3.11'\ntorch==2.1.0\n"
    "colorama==0.4 ; sys_platform == 'win32'\n",
    "cpu": "--extra-index-url https://example.org/cpu\nmy-lib==1.0\ntorch==2.1.0+cpu\n",
    "twice": "my-lib==1.0,<2\nmy-lib>=0.5\nmy-lib==1.0\ntorch==2.1.0\n",
}
ENCODINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin-1": lambda text: ("# caf\xe9\n" + text).encode("latin-1"),
}
POETRY = """
[[package]]
name = "My_Lib"
version = "1.0"
{0}
[package.dependencies]
colorama = {{version = "*", markers = "sys_platform == 'win32'"}}
torch = "*"

[[package]]
name = "colorama"
version = "0.4"
{0}
{1}

[[package]]
name = "torch"
version = "2.1.0+cu121"
{0}
[package.source]
type = "legacy"

[metadata]
lock-version = "2.1"
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="pins.txt"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_pins(name, MARKERS)


def installed(file):
    return {entry.name: file.versions[entry.name] for entry in file.entries if entry.wanted}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_in_any_encoding_is_read_and_rewritten_in_its_versions_alone(spelling):
    text = SPELLINGS[spelling]
    for encode in (str.encode, *ENCODINGS.values()):
        assert installed(read(encode(text))) == VERSIONS
        Editable("pins.txt", MARKERS).write({"my-lib": "1.10", "torch": "2.7.1"})
        assert Path("pins.txt").read_bytes() == encode(text.replace("2.1.0", "2.7.1").replace("1.0", "1.10"))


def test_a_file_that_was_edited_meanwhile_is_not_rewritten():
    read(CLEAN)
    file = Editable("pins.txt", MARKERS)
    Path("pins.txt").write_text("edited==1")
    with pytest.raises(CouldNotTell, match="edited"):
        file.write({"torch": "2.7.1"})
    assert Path("pins.txt").read_text() == "edited==1"


def test_includes_start_at_their_own_file_and_a_constraint_asks_for_nothing():
    Path("more").mkdir()
    read("my-lib==1.0\nunused==3", "more/held.txt")
    read(ENCODINGS["powershell"]("my-lib\n--constraint=held.txt"), "more/base.txt")
    file = read("-r more/base.txt\ntorch==2.1.0")
    assert (installed(file), file.versions["unused"]) == (VERSIONS, "3")


def test_what_is_no_pin_is_named_with_its_line():
    file = read("--pre\nnumpy>=1\ntorch==2.1.0+cu121\n-e git+https://me:secret@example.org/x@1#egg=x\n./y\n")
    assert sorted(note.split(":")[0] for note in file.notes) == [f"pins.txt, line {n}" for n in range(1, 6)]
    assert "secret" not in str(file)


@pytest.mark.parametrize(
    "line",
    [
        *("torch=2.1.0", "torch 2.1.0", "torch==two", "my-lib==2.0", "my-lib<1", "torch==1,>2", "python==3.11"),
        *("-r absent.txt", "-r pins.txt", "-r https://example.org/pins.txt", "--hash=sha256:00", "--requirment x"),
        *("torch==2.1.0; colour == 'red'", "<<<<<<< HEAD", "torch==2.1.0 --hash", "a==1 b==2"),
    ],
)
def test_a_line_that_cannot_be_followed_is_refused_by_number(line):
    with pytest.raises(InputError, match=r"pins\.txt, line 2"):
        read(f"my-lib==1.0\n{line}\n")


@pytest.mark.parametrize("content", [CLEAN.encode("utf-16-le"), '{"default": {}}', "[project]\nname = 'x'\n"])
def test_another_kind_of_file_is_refused(content):
    with pytest.raises(InputError, match=r"pins\.txt"):
        read(content)


@pytest.mark.parametrize("fields", [("", ""), ('groups = ["main"]', "markers = \"sys_platform == 'win32'\"")])
def test_poetry_locks_old_and_new(fields):
    for encode in (str.encode, ENCODINGS["powershell"]):
        assert installed(read(encode(POETRY.format(*fields)), "poetry.lock")) == VERSIONS


def test_what_uv_itself_writes(index, tmp_path):
    index.publish("my-lib", "1.0", requires=["torch", "colorama; sys_platform == 'win32'"])
    for name, version in (("my-lib", "0.9"), ("torch", "2.1.0"), ("colorama", "0.4"), ("docs", "3")):
        index.publish(name, version)
    needs = ["my-lib==1.0; sys_platform != 'darwin'", "my-lib==0.9; sys_platform == 'darwin'"]
    project = f"name = 'app'\nversion = '1'\nrequires-python = '>=3.11'\ndependencies = {needs}"
    Path("pyproject.toml").write_text(f"[project]\n{project}\n[dependency-groups]\ndocs = ['docs']\n")
    env = {"PATH": os.environ["PATH"], "UV_DEFAULT_INDEX": index.url, "UV_CACHE_DIR": str(tmp_path / "uv")}
    commands = {
        "uv.lock": "lock",
        "pylock.toml": "export -o pylock.toml",
        "hashed.txt": "pip compile pyproject.toml --universal --generate-hashes -o hashed.txt",
    }
    for name, command in commands.items():
        subprocess.run([find_uv_bin(), *command.split(), "--no-config", "--quiet"], env=env, check=True)
        assert installed(read_pins(name, MARKERS)) == VERSIONS, name
        assert installed(read_pins(name, {**MARKERS, "sys_platform": "darwin"})) == {"my-lib": "0.9"}, name
        assert installed(read(ENCODINGS["powershell"](Path(name).read_text()), "copy")) == VERSIONS, name
        with pytest.raises(InputError, match="--write"):
            Editable(name, MARKERS).check_writable()
    assert read_pins("uv.lock", MARKERS).versions["docs"] == "3"


def test_a_file_in_git_takes_its_includes_from_the_same_commit(git, tmp_path):
    read("torch==2.1.0", "more.txt")
    read("my-lib==1.0\n-r more.txt")
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "Pin")
    read("torch==9", "more.txt")
    assert installed(read_pins("HEAD:pins.txt", MARKERS)) == VERSIONS
    for source, message in (("HEAD:absent.txt", "no such file"), ("absent:pins.txt", "no revision")):
        with pytest.raises(InputError, match=message):
            read_pins(source, MARKERS)
