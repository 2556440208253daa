"""Reading the user's text, and listing the user's files."""

import subprocess

import pytest

from pinproof.base.errors import InputError
from pinproof.base.files import read_text
from pinproof.base.listing import source_files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_text_is_the_same_in_every_form_of_unicode(tmp_path, encoding, mark):
    (tmp_path / "file").write_bytes(f'{mark}title = "é"\r\nx = 1\r'.encode(encoding))
    assert read_text(tmp_path / "file") == 'title = "é"\nx = 1\n'


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_another_encoding_is_refused_by_line(tmp_path, mark):
    (tmp_path / "file").write_bytes(mark + "a\nb\né".encode("latin-1"))
    with pytest.raises(InputError, match="file, line 3: this is not utf-8 text"):
        read_text(tmp_path / "file")


def test_files_that_git_ignores_are_listed_and_environments_and_caches_are_not(tmp_path):
    needed = [".gitignore", "data/rows.csv", "mine/_version.py"]
    for name in (*needed, "env/pyvenv.cfg", "env/lib/x.py", "mine/__pycache__/x.pyc", "out/.pinproof-report"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("data/\n_version.py\n")
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    assert source_files(tmp_path) == [tmp_path / name for name in needed]


def test_links_are_followed_unless_they_lead_back(tmp_path):
    for name in ("project/src", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "elsewhere/a.py").touch()
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "project")
    (tmp_path / "project/src/mine").symlink_to(tmp_path / "elsewhere")
    assert source_files(tmp_path / "project") == []
    assert source_files(tmp_path / "project", follow_links=True) == [tmp_path / "project/src/mine/a.py"]


def test_a_file_that_vanishes_during_a_walk_does_not_hide_its_neighbours(tmp_path, monkeypatch):
    (tmp_path / "a.py").touch()
    monkeypatch.setattr("os.listdir", lambda _: ["a.py", "gone.swp"])
    assert source_files(tmp_path) == [tmp_path / "a.py"]
