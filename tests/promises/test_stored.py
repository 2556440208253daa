"""The results, manifests and locks of the release open whole and mean the same. write_stored.py made them."""

import json
import shutil
from contextlib import closing

import pytest

from promises.world import OVERLAY, STORED, copy_project, publish_locked_releases
from support.index import Index
from support.user import PYTHON, User

needs_the_locked_python = pytest.mark.skipif(
    PYTHON != "3.11" and not shutil.which("python3.11"), reason="The stored locks are for Python 3.11."
)
# Every cell of the `full` profile. All but the conflict have a lock.
CONFLICT = "train-py3.11-dep_2.0-helper_1.0"
CELLS = {
    "checks-py3.11-dep_1.1",
    "saved-py3.11-engine_1.0",
    "saved-py3.11-engine_1.0-cuda",
    "saved-py3.11-engine_2.0+cpu",
    "train-py3.11-dep_1.0",
    "train-py3.11-dep_1.0-simulated",
    "train-py3.11-dep_1.0.1",
    "train-py3.11-dep_1.0.1-simulated",
    "train-py3.11-dep_1.0.1-helper_1.0",
    "train-py3.11-dep_1.1-helper_1.0",
    CONFLICT,
}


RELEASED_ISSUE = {"url": "", "note": ""}


def stored(name):
    return json.loads((STORED / name / "results.json").read_text())


def by_id(document):
    return {result["id"]: result for result in document["results"]}


def kept(new, old):
    """`new` less the fields that `old` lacks, so that a field which was added since makes no difference."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: kept(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(kept, new, old))
    return new


def verdicts(document):
    return {
        result["id"]: [
            (part.get("name"), part["outcome"], part["expected"], kept(part.get("issue"), RELEASED_ISSUE))
            for part in (result, *result["checks"])
        ]
        for result in document["results"]
    }


@pytest.fixture
def reader(tmp_path):
    """Someone with a copy of the stored results. The logs hold a machine's paths, so stand-ins take their place."""
    user = User(tmp_path / "work", PINPROOF_CACHE_DIR=tmp_path / "cache")
    for name in ("whole", "shard-1", "shard-2"):
        shutil.copytree(STORED / name, user.folder / name)
        for result in stored(name)["results"]:
            if result["log"]:
                user.write(f"{name}/{result['log']}", "a log")
    return user


def test_report_gives_the_results_back_whole(reader):
    old = stored("whole")
    reported = reader("report", "whole", "--json")
    assert reported.code == 1, reported.stderr
    assert kept(reported.json, old) == old
    assert kept(json.loads((reader.folder / "reports/latest/results.json").read_text()), old) == old


def test_shards_merge_into_the_whole_run(reader):
    merged = reader("report", "shard-1", "shard-2", "--json")
    old = by_id(stored("shard-1")) | by_id(stored("shard-2"))
    assert merged.code == 1, merged.stderr
    assert kept(by_id(merged.json), old) == old
    assert verdicts(merged.json) == verdicts(stored("whole"))
    assert kept(merged.json["drift"], stored("whole")["drift"]) == stored("whole")["drift"]


def test_stored_results_serve_as_a_baseline(reader):
    assert reader("report", "whole", "--against", "whole").code == 0
    worse = stored("whole")
    result = by_id(worse)["train-py3.11-dep_1.0.1-helper_1.0"]
    for part in (result, *result["checks"]):
        part.update(outcome="fail", expected=False, signature="ValueError: new")
    reader.write("worse.json", json.dumps(worse))
    assert reader("report", "worse.json", "--against", "whole").code == 1


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    """Someone with the stored project, whose index has since gained releases that a fresh resolution would take."""
    folder = tmp_path_factory.mktemp("stored")
    with closing(Index()) as index:
        publish_locked_releases(index)
        for name, version in [("helper", "3.0"), ("extra", "2.0"), ("dep", "1.2"), ("pluggy", "99")]:
            index.publish(name, version)
        project = copy_project(folder / "project")
        yield User(project, PINPROOF_CACHE_DIR=folder / "cache", UV_DEFAULT_INDEX=index.url, TOKEN="passed")


@pytest.fixture(scope="module")
def rerun(owner):
    ran = owner.run("--repeat", 2, "--seed", 7)
    assert ran.code == 1, ran.stderr
    return ran.json


@needs_the_locked_python
def test_the_manifests_plan_the_same_cells(owner):
    planned = owner.run("--dry-run", "--profile", "full")
    assert planned.code == 0, planned.stderr
    assert {cell["id"] for cell in planned.json["cells"]} == CELLS


@needs_the_locked_python
def test_the_locks_are_current(tmp_path):
    # `lock` looks for new releases in a range, so this index is as it was when the locks were written.
    with closing(Index()) as index:
        publish_locked_releases(index)
        user = User(
            copy_project(tmp_path / "project"), PINPROOF_CACHE_DIR=tmp_path / "cache", UV_DEFAULT_INDEX=index.url
        )
        checked = user("lock", "--check", "--json")
    assert checked.code == 0, checked.stdout
    current = {lock["path"] for lock in checked.json["locks"] if lock["state"] == "current"}
    assert current == {str(path.relative_to(user.folder)) for path in user.folder.glob("locks/*/*.txt")}
    assert len(current) == len(CELLS - {CONFLICT})


@needs_the_locked_python
def test_run_installs_what_the_locks_say(rerun):
    def installed(document):
        return {r["id"]: (r["packages"], r["overlay"], r["cutoff"]) for r in document["results"]}

    assert installed(rerun) == installed(stored("whole"))
    own = by_id(rerun)["checks-py3.11-dep_1.1"]
    assert own["packages"] == {"dep": "1.1", "extra": "1.0", "helper": "2.0", "mine": "0.3"}
    assert own["overlay"] == OVERLAY


@needs_the_locked_python
def test_the_manifests_give_the_same_results(owner, rerun):
    old, new = stored("whole"), by_id(rerun)
    assert verdicts(rerun) == verdicts(old)
    assert kept(rerun["drift"], old["drift"]) == old["drift"]
    same = ("target", "title", "python", "device", "pins", "writer", "profile", "seed", "recorded")
    for result in old["results"]:
        assert result.keys() <= new[result["id"]].keys()
        wanted = {field: result[field] for field in same}
        assert kept(new[result["id"]], wanted) == wanted
    assert (owner.folder / "answers/latest/results.json").is_file()


@needs_the_locked_python
def test_a_stored_id_selects_its_cell_and_arguments_reach_pytest(owner):
    ran = owner.run("checks", "--cell", "checks-py3.11-dep_1.1", "--out", "one", "--", "-k", "test_own_package")
    assert (ran.code, ran.checks) == (0, {"test_own_package": "pass"})
