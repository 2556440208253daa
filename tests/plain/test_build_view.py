"""A build sees the whole project as pip's would, and changes none of it."""

import subprocess

import pytest

pytestmark = pytest.mark.usefixtures("_each_view")

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "mine"
dynamic = ["version"]
"""
# The version counts the changed files, and ends with a hidden file's number and a variable's.
BACKEND = """
import os, pathlib, subprocess, zipfile

def build_wheel(folder, *_, **__):
    changed = len(subprocess.check_output(["git", "status", "--porcelain"]).splitlines())
    version = f"1.{changed}.{pathlib.Path('.config/number').read_text()}.{os.environ.get('BUILD', 0)}"
    assert "MY_TOKEN" not in os.environ
    subprocess.run(["git", "config", "core.worktree", os.getcwd()], check=True)
    for path in (".config/number", "../README", "linked/weights"):
        pathlib.Path(path).write_text("spoilt")
    info, name = f"mine-{version}.dist-info", f"mine-{version}-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: mine\\nVersion: {version}\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"""


@pytest.mark.slow
def test_a_build_has_the_history_the_hidden_files_and_the_variables_and_is_made_again_when_they_change(user, tmp_path):
    def git(*words):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.invalid"]
        subprocess.run(["git", *identity, *words], cwd=tmp_path / "work", check=True, capture_output=True)

    def state():
        files = (path for name in ("work", "disk") for path in (tmp_path / name).rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if "reports" not in path.parts}

    def version(**env):
        before = state()
        result = user.run("job.py", "--with", ".", env={"MY_TOKEN": "abcdef123456", **env}).only
        assert (result["outcome"], state()) == ("pass", before), result
        return result["packages"]["mine"]

    files = {"README": "", ".gitignore": "reports\n__pycache__", ".github/ci.yml": "", "../disk/weights": "mine"}
    files |= {"app/pyproject.toml": PYPROJECT, "app/backend.py": BACKEND, "app/.config/number": "5", "app/job.py": ""}
    for name, text in files.items():
        user.write(name, text)
    user.folder /= "app"
    (user.folder / "linked").symlink_to("../../disk")
    for words in (["init"], ["add", "."], ["commit", "-m", "one"]):
        git(*words)
    assert (version(), version(BUILD=3)) == ("1.0.5.0", "1.0.5.3")
    git("rm", "--cached", ".github/ci.yml")
    assert version() == "1.2.5.0"
    user.write(".config/number", "6")
    assert version() == "1.3.6.0"
