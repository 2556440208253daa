"""The results, manifests and locks of each release open whole and mean the same. write_stored.py made them."""

import json
import shutil

import pytest

from promises.world import OVERLAY, RELEASES, locked_sources
from support.user import PYTHON, User

needs_the_locked_python = pytest.mark.skipif(
    PYTHON != "3.11" and not shutil.which("python3.11"), reason="The stored locks are for Python 3.11."
)
CONFLICT = "train-py3.11-dep_2.0-helper_1.0"
# Every cell of the `full` profile. All but the conflict have a lock.
CELLS = {
    "e23ed2c": {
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
    },
    "db4ff85": {
        "replay-py3.11-engine_1.0",
        "replay-py3.11-engine_2.0+cpu",
        "sourced-py3.11-extra_1.0",
        "suite-py3.11-dep_1.1",
    },
}
# The cell that installs the project's own package, and all that it has.
OWN = {
    "e23ed2c": ("checks-py3.11-dep_1.1", {"dep": "1.1", "extra": "1.0", "helper": "2.0", "mine": "0.3"}),
    "db4ff85": (
        "suite-py3.11-dep_1.1",
        {"careless": "1.0", "dep": "1.1", "extra": "1.0", "helper": "1.0", "ours": "0.4", "wintools": "1.0"},
    ),
}
# The fields that another run must give again, as far as a release wrote them.
SAME_IN_A_RESULT = "target title python device pins writer profile seed sources borrowed reader_id writer_id"
SAME_IN_A_CHECK = "name corner issue exception frames circumstances raised_in"
SAME_IN_A_VALUE = "check name shape numbers rtol atol repeatable strict runs"
RELEASED_ISSUE = {"url": "", "note": ""}


@pytest.fixture(scope="module", params=RELEASES)
def commit(request):
    return request.param


def stored(commit, name="whole"):
    return json.loads((RELEASES[commit].folder / name / "results.json").read_text())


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
def reader(commit, tmp_path):
    """Someone with a copy of the stored results. The logs hold a machine's paths, so stand-ins take their place."""
    user = User(tmp_path / "work", PINPROOF_CACHE_DIR=tmp_path / "cache")
    for name in ("whole", "shard-1", "shard-2"):
        shutil.copytree(RELEASES[commit].folder / name, user.folder / name)
        for result in stored(commit, name)["results"]:
            if result["log"]:
                user.write(f"{name}/{result['log']}", "a log")
    return user


def test_report_gives_the_results_back_whole(commit, reader):
    old = stored(commit)
    reported = reader("report", "whole", "--json")
    assert reported.code == 1, reported.stderr
    assert kept(reported.json, old) == old
    assert kept(json.loads((reader.folder / "reports/latest/results.json").read_text()), old) == old


def test_shards_merge_into_the_whole_run(commit, reader):
    merged = reader("report", "shard-1", "shard-2", "--json")
    old, whole = by_id(stored(commit, "shard-1")) | by_id(stored(commit, "shard-2")), stored(commit)
    assert merged.code == 1, merged.stderr
    assert kept(by_id(merged.json), old) == old
    assert verdicts(merged.json) == verdicts(whole)
    assert kept(merged.json["drift"], whole["drift"]) == whole["drift"]


def test_stored_results_serve_as_a_baseline(commit, reader):
    assert reader("report", "whole", "--against", "whole").code == 0
    worse = stored(commit)
    result = next(result for result in worse["results"] if result["outcome"] == "pass")
    for part in (result, *result["checks"]):
        part.update(outcome="fail", expected=False, signature="ValueError: new")
    reader.write("worse.json", json.dumps(worse))
    assert reader("report", "worse.json", "--against", "whole").code == 1


@pytest.fixture(scope="module")
def moved_on(tmp_path_factory):
    """Variables that lead to sources which have moved on since the locks. One cache serves both projects."""
    folder = tmp_path_factory.mktemp("sources")
    with locked_sources(folder) as sources:
        sources.move_on()
        yield {"PINPROOF_CACHE_DIR": folder / "cache", **sources.env}


@pytest.fixture(scope="module")
def owner(commit, moved_on, tmp_path_factory):
    """Someone with a stored project."""
    return User(RELEASES[commit].copy_project(tmp_path_factory.mktemp("stored") / "project"), **moved_on)


@pytest.fixture(scope="module")
def rerun(commit, owner):
    ran = owner.run(*RELEASES[commit].options)
    assert ran.code == 1, ran.stderr
    return ran.json


@needs_the_locked_python
def test_the_manifests_plan_the_same_cells(commit, owner):
    planned = owner.run("--dry-run", "--profile", "full")
    assert planned.code == 0, planned.stderr
    assert {cell["id"] for cell in planned.json["cells"]} == CELLS[commit]


@needs_the_locked_python
def test_the_locks_are_current(commit, tmp_path):
    release = RELEASES[commit]
    # `lock` looks for new releases in a range, so these sources are as they were when the locks were written.
    with locked_sources(tmp_path) as sources:
        user = User(release.copy_project(tmp_path / "project"), PINPROOF_CACHE_DIR=tmp_path / "cache", **sources.env)
        checked = user("lock", "--check", "--json")
    assert checked.code == 0, checked.stdout
    current = {lock["path"] for lock in checked.json["locks"] if lock["state"] == "current"}
    assert current == {str(path.relative_to(user.folder)) for path in user.folder.glob(f"{release.locks}/*/*.txt")}
    assert len(current) == len(CELLS[commit] - {CONFLICT})


@needs_the_locked_python
@pytest.mark.slow
def test_run_installs_what_the_locks_say(commit, rerun):
    def installed(document):
        return {r["id"]: (r["packages"], r["overlay"], r["cutoff"]) for r in document["results"]}

    assert installed(rerun) == installed(stored(commit))
    cell, packages = OWN[commit]
    assert by_id(rerun)[cell]["packages"] == packages
    assert by_id(rerun)[cell]["overlay"] == OVERLAY


def assert_same(new, old, fields):
    """`new` has every field of `old`, and the same values in those that are named."""
    assert old.keys() <= new.keys()
    wanted = {field: old[field] for field in fields.split() if field in old}
    assert kept(new, wanted) == wanted


@needs_the_locked_python
@pytest.mark.slow
def test_the_manifests_give_the_same_results(commit, owner, rerun):
    old = stored(commit)
    assert verdicts(rerun) == verdicts(old)
    assert_same(rerun, old, "drift reader_ids")
    for result in old["results"]:
        new = by_id(rerun)[result["id"]]
        assert_same(new, result, SAME_IN_A_RESULT)
        for parts, fields in [("checks", SAME_IN_A_CHECK), ("recorded", SAME_IN_A_VALUE)]:
            for new_part, old_part in zip(new[parts], result[parts], strict=True):
                assert_same(new_part, old_part, fields)
    assert (owner.folder / RELEASES[commit].reports / "latest/results.json").is_file()


@needs_the_locked_python
def test_a_stored_id_selects_its_cell_and_arguments_reach_pytest(commit, owner):
    cell, _ = OWN[commit]
    ran = owner.run(cell.partition("-")[0], "--cell", cell, "--out", "one", "--", "-k", "test_own_package")
    assert (ran.code, ran.checks) == (0, {"test_own_package": "pass"})


@needs_the_locked_python
def test_an_edit_outside_the_inputs_runs_nothing_again(moved_on, tmp_path):
    user = User(RELEASES["db4ff85"].copy_project(tmp_path / "project"), **moved_on)
    cell = ("replay", "--cell", "replay-py3.11-engine_2.0+cpu")
    user.run(*cell)
    user.write("unrelated.csv", "new")
    assert [each["state"] for each in user.run(*cell, "--dry-run").json["cells"]] == ["cached"]
