"""A locking tool finds what it needs in its copy, and can reach no real file from there."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pinproof.rewriting import needed
from pinproof.rewriting.shadow import shadow_of

BACKEND = """
import os, pathlib, subprocess

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    version = subprocess.check_output(["git", "describe", "--tags"], text=True).strip()
    subprocess.check_call(["git", "tag", "built"])
    pathlib.Path("notes").write_text("built")
    os.mkdir(f"{folder}/near-{version}.dist-info")
    text = f"Metadata-Version: 2.1\\nName: near\\nVersion: {version}\\n"
    pathlib.Path(f"{folder}/near-{version}.dist-info/METADATA").write_text(text)
    return f"near-{version}.dist-info"
"""


@pytest.fixture
def put(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def put(contents):
        for name, text in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return put


def copied(folder, *files, words=""):
    return {
        os.path.relpath(f"/{each}", Path.home())
        for each in needed.needed(folder, [folder / name for name in files], words).files
    }


def test_what_the_files_name_and_the_settings_above_are_copied_and_no_neighbour(put, tmp_path):
    wanted = {
        "all/app/pyproject.toml": 'a = { path = "../my lib" }\nb = "file:///${PROJECT_ROOT}/../b"  # ../other',
        "all/app/all.in": "-r../needs/base.in",
        "all/needs/base.in": "-c held.txt\n-e ../c[extra]",
        "all/needs/held.txt": "",
        "all/my lib/pyproject.toml": "sources.d.path = '../d'",
        **{f"all/{name}/code.py": "" for name in ("my lib", "b", "c", "d")},
        "all/uv.toml": "find-links = ['wheels']",
        "all/wheels/lib-1.0-py3-none-any.whl": "",
        "all/typed/lib-1.0.tar.gz": "",
        ".python-version": "3.12",
    }
    put(wanted | {"all/other/code.py": "", "all/needs/other.txt": "", "diary": ""})
    assert copied(tmp_path / "all/app", "all.in", words="--find-links=../typed ..") == wanted.keys()


def test_bulk_is_left_out_and_code_and_wheels_are_not(put, tmp_path, monkeypatch):
    monkeypatch.setattr(needed, "_CROWD", 3)
    monkeypatch.setattr(needed, "LARGE_BYTES", 50)
    wanted = {"app/uv.toml": "'wheels' 'data'", "app/wheels/big-1-py3-none-any.whl": "x" * 99}
    wanted |= {f"app/src/own/{name}.py": "" for name in ("__init__", *"abcd")}
    bulk = {f"app/{folder}/{n}/sample": "" for folder in ("data", "src/own/data") for n in range(5)}
    put(wanted | bulk | {"app/weights": "x" * 99, "app/.venv/pyvenv.cfg": "", "app/data/fetch.py": ""})
    assert copied(tmp_path / "app") == wanted.keys()


def test_of_a_home_folder_only_what_is_named_is_copied(put, tmp_path):
    put({"all.in": "-r base.in\n.", "base.in": "", "diary": "", "photos/one": "", ".git/HEAD": ""})
    assert copied(tmp_path, "all.in") == {"all.in", "base.in"}


def test_no_link_leads_out_of_the_copy(put, tmp_path):
    put({"app/uv.toml": "'../near'", "far/lib/code.py": "", "far/notes": "", "far/pins": ""})
    links = {"near": "far/lib", "app/notes": "far/notes", "app/pins": "far/pins", "app/home": ".", "app/gone": "none"}
    for name, end in links.items():
        (tmp_path / name).symlink_to(tmp_path / end)
    with shadow_of({tmp_path / "app/pins": b"new"}, tmp_path / "app", {}, []) as shadow:
        root = shadow.path(Path("/"))
        assert all(path.resolve().is_relative_to(root) for path in root.rglob("*"))
        assert all(shadow.path(tmp_path / name).is_file() for name in ("near/code.py", "app/notes"))
    assert (tmp_path / "far/pins").read_text() == ""


@pytest.mark.parametrize("near", ["main", "worktree"])
def test_uv_builds_a_sibling_with_its_git_history_and_changes_nothing(put, tmp_path, git, monkeypatch, near):
    project = "[project]\nname = 'near'\ndynamic = ['version']\n[build-system]\nrequires = []\n"
    project += "build-backend = 'backend'\nbackend-path = ['.']\n"
    put({"main/pyproject.toml": project, "main/backend.py": BACKEND, "main/notes": "", "app/all.in": f"../{near}"})
    for words in ("init", "add .", "commit -m first", "tag 4.2", "worktree add ../worktree"):
        git(tmp_path / "main", *words.split())
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "main/.git"))  # A git hook has this set.
    before = {path: path.stat().st_ctime_ns for path in tmp_path.rglob("*")}
    step = ["uv", "pip", "compile", "all.in", "--offline", "--no-cache", f"--python={sys.executable}", "-o=pylock.toml"]
    with shadow_of({tmp_path / "app/all.in": f"../{near}".encode()}, tmp_path / "app", {}, [step]) as shadow:
        shadow.run(step, tmp_path / "app")
        assert shadow.read(tmp_path / near / "notes") == "built"
        assert shadow.read(tmp_path / "main/.git/refs/tags/built")
    assert {path: path.stat().st_ctime_ns for path in tmp_path.rglob("*")} == before


def test_a_dependency_with_an_absolute_path_is_not_written_to(put, tmp_path):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True, check=False).returncode:
        pytest.skip("No overlay can be mounted here.")
    put({"near/setup.py": "", "app/all.in": (line := f"near @ file://{tmp_path}/near\n")})
    with shadow_of({tmp_path / "app/all.in": line.encode()}, tmp_path / "app", {}, []) as shadow:
        for _ in range(2):
            shadow.run(["touch", f"{tmp_path}/near/built", "here"], tmp_path / "app")
        assert shadow.path(tmp_path / "app/here").exists()
    assert os.listdir(tmp_path / "near") == ["setup.py"]
