"""pinproof removes or overwrites only what it can show that it made."""

import json

import pytest

from pinproof.base.errors import InputError
from pinproof.model.report_folder import RUN_REPORTS, ReportFolder
from pinproof.report.overview import Overview
from pinproof.report.write import write_reports
from support import runs

BROKEN = "raise KeyError('broken')"


def contents(paths):
    return {path: path.read_text() if path.exists() else None for path in paths}


@pytest.mark.slow
def test_a_cache_in_a_folder_of_the_users_leaves_their_files_and_their_backups_alone(user, publish):
    publish("lib", "")
    folders = ("runs", "packages", "downloads", "wheels", "metadata", "bytecode", "written", "results", "sent")
    names = ("exp1/model.pt", "0a1b2c3d/a", "lib-1.0-0a1b2c3d/package.json", "0" * 64 + ".tar")
    mine = contents(user.write(f"disk/{folder}/{name}", "mine") for folder in folders for name in names)
    disk = user.folder / "disk"
    env = {"PINPROOF_CACHE_DIR": disk, "PINPROOF_DISK_BUDGET_GB": 1e-9}
    user.script("job.py", "import lib", "lib==1.0")
    assert user("cache", "--json", env=env).json["bytes"] == 0
    assert user.run("job.py", env=env).code == 0
    assert user.run("job.py", "--no-cache", env={"PINPROOF_CACHE_DIR": disk}).code == 0
    pruned = user("cache", "prune", "--json", env=env).json
    assert (pruned["freed_bytes"] > 0, pruned["packages"]) == (True, 0)
    assert contents(mine) == mine
    for folder in ("runs", "packages", "downloads", "metadata", "bytecode"):
        assert {path for path in (disk / folder).rglob("*") if path.is_file()} <= mine.keys()
    assert not (disk / "CACHEDIR.TAG").exists()


@pytest.mark.slow
def test_bisect_into_the_users_folder_keeps_its_inputs_and_their_reports(user, publish):
    publish("lib", "", BROKEN)
    user.script("job.py", "import lib", "lib")
    files = {"good.txt": "lib==1.0", "bad.txt": "lib==2.0", "rollback.txt": "mine", "report.md": "mine"}
    files |= {"results.json": '{"accuracy": 0.9}', "junit.xml": "<testsuites/>", "comment.md": "mine"}
    mine = contents(user.write(name, text) for name, text in files.items())
    answer = user("bisect", "job.py", "--good", "good.txt", "--bad", "bad.txt", "--out", ".", "--json").json
    assert contents(mine) == mine
    assert answer["culprits"] == [{"package": "lib", "good": "1.0", "bad": "2.0"}]
    assert "lib==2.0" in (user.folder / answer["locks"]["bad"]).read_text()

    refused = user.run("job.py", "--out", ".")
    assert (refused.code, "results.json was not written by pinproof" in refused.stderr) == (2, True)
    assert contents(mine) == mine


@pytest.mark.parametrize("name", [*RUN_REPORTS, "comment.md", "bisect.json", "bounds.json"])
def test_a_report_of_the_users_is_neither_replaced_nor_removed(tmp_path, name):
    (tmp_path / name).write_text('{"schema": 1}')
    folder = ReportFolder(tmp_path)
    with pytest.raises(InputError, match="was not written by pinproof"):
        folder.require_room([name])
    with pytest.raises(FileExistsError):
        folder.write(name, "new")
    folder.begin()
    assert (tmp_path / name).read_text() == '{"schema": 1}'


def test_earlier_reports_and_their_logs_are_known_without_the_folders_mark(tmp_path):
    write_reports(Overview(runs.run(runs.cell(log="logs/ours.log"))), ReportFolder(tmp_path))
    (tmp_path / "logs").mkdir()
    for name in ("ours", "theirs"):
        (tmp_path / f"logs/{name}.log").write_text("old")
    ReportFolder(tmp_path).begin()
    assert not any((tmp_path / name).exists() for name in RUN_REPORTS)
    for _ in range(2):
        added = [ReportFolder(tmp_path).add(f"logs/{name}.log", "new") for name in ("ours", "theirs")]
        assert added == ["logs/ours.log", "logs/theirs-2.log"]
    assert (tmp_path / "logs/theirs.log").read_text() == "old"


def test_lock_keeps_the_users_files_under_constraints(user, publish):
    publish("lib", "")
    user.write("pyproject.toml", "[tool.pinproof]")
    user.script("job.py", "import lib", "lib==1.0")
    (lock,) = (user.folder / entry["path"] for entry in user("lock", "job.py", "--json").json["locks"])
    copy = user.write("constraints/job/production.txt", lock.read_text())
    ranges = user.write("constraints/job/ranges.json", json.dumps({"learning rate": [0.1, 0.2]}))
    mine = contents([copy, ranges])
    assert user("lock", "job.py").code == 0
    assert contents(mine) == mine

    lock.write_text("lib<2\n")
    refused = user("lock", "job.py")
    assert (refused.code, lock.name in refused.stderr, lock.read_text()) == (2, True, "lib<2\n")
