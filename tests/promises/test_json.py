"""Each command still prints the JSON fields that the release printed, and exits with the same codes."""

from contextlib import closing

import pytest

from support.index import Index
from support.user import User

# For each name: the exit code, and the command line less `--json`.
COMMANDS = {
    "run": (0, "run job.py --pin lib==4.0 --out reports/baseline"),
    "dry run": (0, "run job.py --pin lib==6.0 --dry-run"),
    "bad input": (2, "run absent.py"),
    "lock": (1, "lock job.py --check"),
    "bisect": (0, "bisect job.py --good lib==4.0 --bad lib==5.0 --out culprit"),
    "bisect, hidden": (3, "bisect job.py --good lib==1.0 --bad lib==3.0 --out hidden"),
    "bisect, tied": (0, "bisect tied.py --good left==1.0 --bad tied.txt --out tied"),
    "bounds": (0, "bounds job.py --pin app==1.0 --vary lib>=4 --emit renovate --out bounds"),
    "check": (1, "check job.py --base old.txt --head new.txt --out check"),
    "check, unsure": (3, "check broken.py skips.py --base old.txt --head new.txt --out unsure"),
    "bump": (0, "bump old.txt job.py --as-of 2024-05-15 --out bump"),
    "doctor": (1, "doctor --lock new.txt"),
    "cache": (0, "cache"),
}

# A field's shape is a type, a value, a dict of the fields that it must have, or a list that holds its items' shape.
STEP = {"package": str, "good": str, "bad": str}
MOVE = {"package": str, "from": str, "to": str}
CHECK = {"target": str, "python": str, "device": "cpu", "check": "script", "old_files": False, "signature": str}
RUN = {
    "created": str,
    "partial": False,
    "planned": [str],
    "drift": list,
    "results": [{"id": str, "pins": {"lib": str}, "outcome": str, "checks": [{"name": "script", "outcome": str}]}],
}
FIELDS = {
    "run": RUN,
    "dry run": {"cells": [{"id": str, "state": "run", "reason": None}], "download_bytes": int},
    "bad input": {"error": str},
    "lock": {"locks": [{"path": str, "state": "missing", "reason": None}]},
    "bisect": {
        "direction": "broke",
        "culprits": [{"package": "lib", "good": "4.0", "bad": "5.0"}],
        "cause": None,
        "reason": None,
        "probes": int,
        "signature": str,
        "issue": {"url": str, "note": str},
        "difference": [STEP],
        "locks": {"good": str, "bad": str},
        "reproduce": str,
        "ways_out": [{"kind": str, "pins": {"lib": str}, "lock": str}],
    },
    "bisect, hidden": {"reason": str, "range": [STEP], "untestable": [{"pins": {"lib": "2.0"}, "reason": str}]},
    "bisect, tied": {"culprits": [STEP], "cause": STEP, "issue": None, "yanked": {"right 2.0": "a bad build"}},
    "bounds": {
        **RUN,
        "bounds": [{"when": dict, "package": "lib", "specifier": str}],
        "audit": [
            {
                "package": "app",
                "version": "1.0",
                "dependency": "lib",
                "declared": ">=1",
                "works": str,
                "allowed": 3,
                "broken": 1,
            }
        ],
        "rules": str,
    },
    "check": {
        "verdict": "regressed",
        "culprits": [STEP],
        "regressions": [{**CHECK, "outcome": "fail", "url": str}],
        "changes": [MOVE],
        "safe_part": [MOVE],
        "cure": MOVE,
        "notes": list,
    },
    "check, unsure": {
        "verdict": "inconclusive",
        "doubts": [{**CHECK, "outcome": "unsupported", "url": None}],
        "preexisting": [{**CHECK, "outcome": "fail", "url": None}],
        "safe_part": None,
        "cure": None,
    },
    "bump": {
        "upgraded": [MOVE],
        "held": [{"package": "lib", "at": "4.0", "blocked": "5.0", "outcome": "fail", "signature": str, "url": str}],
        "verified": True,
        "notes": list,
    },
    "doctor": {
        "issues": [
            {"target": "job", "url": str, "signature": str, "device": None, "writer": None, "nearest": {"lib": "4.0"}}
        ],
        "targets": [{"target": "job", "packages": {"lib": "5.0"}, "status": "failing"}],
    },
    "cache": {"path": str, "bytes": int, "freed_bytes": 0, "budget_bytes": int, "packages": int, "results": int},
}


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    with closing(Index()) as index:
        broken = "raise ValueError('broken')"
        for number, source in enumerate(["", "raise KeyError('other')", broken, "", broken, ""], 1):
            index.publish("lib", f"{number}.0", source, date=f"2024-{number:02}-01")
        index.publish("app", "1.0", requires=["lib>=1"])
        for version in ("1.0", "2.0"):
            index.publish("helper", version)
            index.publish("left", version, requires=[f"right=={version}"])
        index.publish("right", "1.0")
        index.publish("right", "2.0", broken, yanked="a bad build")
        user = User(folder / "work", PINPROOF_CACHE_DIR=folder / "cache", UV_DEFAULT_INDEX=index.url)
        issue = '{ when = { lib = "==5.0" }, check = "*", signature = "broken", url = "https://example.org/1" }'
        user.script("job.py", "import lib", "lib", settings=f"known_issues = [{issue}]")
        user.script("tied.py", "import left, right", "left")
        user.script("broken.py", "raise OSError('always')")
        skip = "import helper, pinproof_cell\nif helper.VERSION == '2.0': pinproof_cell.unsupported('too new')"
        user.script("skips.py", skip, "helper")
        user.write("pyproject.toml", '[tool.pinproof]\ntargets = ["job.py"]')
        user.write("old.txt", "lib==4.0\nhelper==1.0\napp==1.0")
        user.write("new.txt", "lib==5.0\nhelper==2.0\napp==1.0")
        user.write("tied.txt", "left==2.0\nright==2.0")
        yield user


@pytest.fixture(scope="module")
def printed(user):
    first, *others = COMMANDS
    # The first command writes the baseline that `doctor` reads. The others can run side by side.
    outcomes = {first: user(*COMMANDS[first][1].split(), "--json")}
    started = {name: user.start(*COMMANDS[name][1].split(), "--json") for name in others}
    return outcomes | {name: user.wait(process) for name, process in started.items()}


def assert_shape(value, shape, where):
    if isinstance(shape, dict):
        assert isinstance(value, dict), where
        for name, field in shape.items():
            assert name in value, f"{where} has no field {name}: {value}"
            assert_shape(value[name], field, f"{where}.{name}")
    elif isinstance(shape, list):
        assert isinstance(value, list), where
        assert value, f"{where} is empty, so its items' fields cannot be seen"
        for item in value:
            assert_shape(item, shape[0], f"{where}[]")
    elif isinstance(shape, type):
        assert type(value) is shape, f"{where} is {value!r}"
    else:
        assert (type(value), value) == (type(shape), shape), where


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_exit_code_and_fields(printed, name):
    outcome = printed[name]
    assert outcome.code == COMMANDS[name][0], outcome.stderr
    assert_shape(outcome.json, {"schema": 1, **FIELDS[name]}, name)


def test_the_documented_files_are_written(user, printed):
    reports = {"results.json", "report.html", "report.md", "junit.xml", "grid.svg"}
    documented = {
        "reports/baseline": reports,
        "bounds": {*reports, "bounds.json"},
        "check": {*reports, "comment.md"},
        "culprit": {"report.html", "bisect.json", "good.txt", "bad.txt"},
    }
    for folder, names in documented.items():
        assert names <= {path.name for path in (user.folder / folder).iterdir()}


def test_variables_set_the_cache_and_its_budget(user):
    shown = user("cache", "--json", env={"PINPROOF_DISK_BUDGET_GB": 2, "PINPROOF_CACHE_DIR": user.folder / "other"})
    assert (shown.json["path"], shown.json["budget_bytes"]) == (str(user.folder.resolve() / "other"), 2 * 10**9)


@pytest.mark.parametrize(("variable", "value"), [("PINPROOF_MAX_CELLS", "1"), ("PINPROOF_MAX_INPUT_MB", "0.00001")])
def test_a_variable_sets_a_limit(user, variable, value):
    refused = user.run("job.py", "--pin", "lib>=5", "--dry-run", env={variable: value})
    assert refused.code == 2
    assert variable in refused.json["error"]


def test_a_variable_limits_the_log(user):
    user.script("loud.py", "print('x' * 500_000)")
    result = user.run("loud.py", "--out", "loud", env={"PINPROOF_MAX_LOG_MB": "0.1"}).only
    assert 10_000 < (user.folder / "loud" / result["log"]).stat().st_size < 200_000


@pytest.mark.parametrize("variable", ["UV_HTTP_TIMEOUT", "UV_HTTP_RETRIES"])
def test_a_variable_reaches_uv(user, variable):
    # uv names the variable when it refuses the value, which shows that it was given it.
    ran = user.run("job.py", "--pin", "lib==1.0", "--with", "app", "--out", "uv", env={variable: "many"})
    assert variable in ran.stdout
