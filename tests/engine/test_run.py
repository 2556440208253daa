"""What `pinproof run` decides, stores and shows."""

import json
import re
import shlex
import sys
from pathlib import Path

import jsonschema
import pytest

from pinproof.model import results
from pinproof.plan import project
from support.user import REUSABLE

ISSUE = """
matrix = [{{ pins = {{ lib = ["1.0", "2.0"] }} }}]
[[tool.pinproof.known_issues]]
when = {{ lib = "{when}" }}
check = "script"
signature = "{signature}"
url = "https://example.org/1"
"""


@pytest.fixture(autouse=True)
def releases(index):
    index.publish("lib", "1.0")
    index.publish("lib", "2.0", "raise KeyError('broken')")


@pytest.mark.slow
def test_known_issues_are_strict(user):
    issues = {
        "fails_as_known": (">=2", "KeyError: 'broken'", [True, True]),
        "fails_another_way": (">=2", "ValueError", [True, False]),
        "out_of_range": (">=3", "KeyError", [True, False]),
        "passes_where_it_should_fail": (">=1", "KeyError", [False, True]),
    }
    for name, (when, signature, _) in issues.items():
        user.script(f"{name}.py", "import lib", settings=ISSUE.format(when=when, signature=signature))
    ran = user.run(*(f"{name}.py" for name in issues))
    for name, (_, _, expected) in issues.items():
        seen = [(result["outcome"], result["expected"]) for result in ran.results if result["target"] == name]
        assert seen == list(zip(["pass", "fail"], expected, strict=True)), name
    assert (user.run("fails_as_known.py").code, user.run("passes_where_it_should_fail.py").code, ran.code) == (0, 1, 1)


@pytest.mark.slow
def test_a_known_failure_hides_no_other_case_of_its_property(user):
    code = """
    import hypothesis, hypothesis.strategies as st, pinproof_cell

    @hypothesis.given(st.integers(0, 10**9))
    @hypothesis.example(7)
    def test_known(n):
        print("<known>")
        raise KeyError("old")

    @hypothesis.given(st.integers(0, 10**9))
    @hypothesis.example(7)
    def test_new(n):
        if n == 7:
            raise KeyError("old")
        pinproof_cell.assert_equal({"n": min(n, 1000)}, {"n": n}, "size")
    """
    issue = 'known_issues = [{ check = "test_*", signature = "old", source = "https://example.org/lib.py" }]'
    user.script("test_it.py", code, settings=issue)
    result = user.run("test_it.py", "--seed", "7").only
    known, new = result["checks"]
    assert (known["outcome"], known["expected"], new["outcome"], new["expected"]) == ("fail", True, "wrong", False)
    assert known["issue"] == {"url": "https://example.org/lib.py", "note": "", "link": "source"}
    assert "{'n': 7}" in known["detail"]
    assert "first difference at ['n']: got 1000, expected 1001" in new["detail"]
    assert (result["seed"], "--seed 7" in result["reproduce"]) == (7, True)
    assert user.log(result).count("<known>") == 101


@pytest.mark.slow
def test_a_workflow_works_except_for_its_corners_and_a_corner_still_counts(user):
    code = """
    import pytest

    def test_main(): import lib

    @pytest.mark.parametrize("size", [0, 1])
    def test_sizes(size): 1 / size
    """
    user.script("test_it.py", code, settings='corners = ["test_sizes[0]"]')
    ran = user.run("test_it.py", "--pin", "lib==1.0", "--pin", "lib==2.0")
    first = ran.by("lib")["1.0"]
    assert (ran.code, first["outcome"], [c["corner"] for c in first["checks"]]) == (1, "fail", [False, True, False])
    report = (user.folder / "reports/latest/report.md").read_text()
    assert re.search(r"lib 1.0\n +- Works on Python .*, except test_sizes\W+0", report)
    user.script("test_it.py", code, settings='corners = ["test_size"]')
    assert "corners: test_it has no check 'test_size'" in user("run", "test_it.py").stderr


@pytest.mark.slow
def test_a_second_run_is_stored_needs_no_index_and_its_command_reproduces(user, index):
    user.script("job.py", "import lib", settings=REUSABLE)
    pins = ("--pin", "lib==1.0", "--pin", "lib==2.0")
    first = user.run("job.py", *pins)
    index.close()
    second = user.run("job.py", *pins)
    assert [result["cached"] for result in first.results + second.results] == [False, False, True, True]
    assert [r | {"cached": True} for r in first.results] == second.results
    again = user(*shlex.split(first.by("lib")["2.0"]["reproduce"])[1:], "--no-cache", "--json").only
    assert (again["cached"], again["signature"]) == (False, "KeyError: 'broken' (in lib.<module>)")


@pytest.mark.slow
def test_a_failure_shows_its_signature_log_and_command_and_results_hold_no_local_path(user, cache):
    user.script("test_it.py", "def test_import(): import lib")
    shown = user("run", "test_it.py", "--pin", "lib==2.0").stdout
    text = (user.folder / "reports/latest/results.json").read_text()
    (result,) = json.loads(text)["results"]
    assert all(part in shown for part in (result["signature"], result["log"], result["reproduce"]))
    assert "KeyError" in user.log(result)
    assert "lib/__init__.py" in result["checks"][0]["detail"]
    assert not [place for place in (user.folder.parent.name, cache.name, "site-packages") if place in text]
    jsonschema.validate(json.loads(text), results.json_schema())


def test_the_published_schema_is_current_and_the_baseline_fits_it():
    root = project.built_in().root
    schema = json.loads((root / "docs/results.schema.json").read_text())
    assert schema == results.json_schema(), "`nox -s baseline` writes it afresh"
    baseline = (root / "reports/baseline/results.json").read_text()
    jsonschema.validate(json.loads(baseline), schema)
    assert not [place for place in (str(Path.home()) + "/", "/tmp/", "site-packages") if place in baseline]


def test_a_dry_run_lists_cells_and_sizes_and_installs_nothing(user, index, cache):
    index.projects["lib"][0].claimed_size = 7_000_000
    user.script("job.py", "raise SystemExit('ran')")
    listed = user("run", "job.py", "--pin", "lib>=1", "--dry-run")
    assert listed.code == 0
    assert [line.rpartition("-")[2] for line in listed.stdout.splitlines()[:2]] == ["lib_1.0", "lib_2.0"]
    assert "2 packages, 7.0 MB" in listed.stdout
    assert not list(cache.glob("packages/lib-*"))


def test_a_release_without_a_wheel_for_this_platform_is_unsupported(user, index):
    index.publish("lib", "3.0", tag="py3-none-win_amd64")
    user.script("job.py", "import lib")
    ran = user.run("job.py", "--pin", "lib==1.0", "--pin", "lib==3.0")
    assert (ran.code, ran.by("lib")["3.0"]["outcome"]) == (0, "unsupported")
    assert "lib 3.0 has no wheel for Python" in ran.by("lib")["3.0"]["reason"]


def test_a_missing_python_is_an_error_that_says_how_to_get_it(user):
    user.script("job.py", "")
    ran = user.run("job.py", "--python", "3.99")
    assert (ran.code, ran.only["outcome"]) == (3, "error")
    assert "uv python install 3.99" in ran.only["reason"]


@pytest.mark.slow
def test_the_oldest_python_is_found_although_pyenv_has_it_inactive(user):
    if not list(Path.home().glob(".pyenv/versions/3.9.*")):
        pytest.skip("pyenv has no Python 3.9 here")
    code = "import sys, lib\nassert sys.version_info[:2] == (3, 9)"
    user.script("job.py", code, "lib==1.0", settings='preload = ["lib"]')
    assert user.run("job.py", "--python", "3.9").only["outcome"] == "pass"


def test_cells_run_side_by_side(user, tmp_path):
    """Each cell waits for the other, so one at a time would time out."""
    code = f"""
    import importlib.metadata, os, time
    open({str(tmp_path)!r} + "/seen-" + importlib.metadata.version("lib"), "w").close()
    while sum(name.startswith("seen-") for name in os.listdir({str(tmp_path)!r})) < 2:
        time.sleep(0.01)
    """
    user.script("job.py", code)
    ran = user.run("job.py", "--pin", "lib>=1", "--jobs", "2", "--timeout", "60")
    assert [result["outcome"] for result in ran.results] == ["pass", "pass"]


def test_prune_frees_packages_and_keeps_results(user, own_cache):
    user.script("job.py", "import lib", "lib==1.0", settings=REUSABLE)
    user.run("job.py")
    before, after = user("cache", "--json").json, user("cache", "prune", "--json").json
    bundled = 2 if sys.version_info < (3, 12) else 1  # pip and setuptools
    assert (before["packages"], after["packages"], after["results"]) == (1 + bundled, 0, 1)
    assert after["freed_bytes"] == before["bytes"] - after["bytes"] > 0
    assert user.run("job.py").only["cached"]


@pytest.mark.slow
def test_a_cell_is_missing_if_the_matrix_lost_it_and_not_if_an_option_left_it_out(user):
    user.write("pyproject.toml", "[tool.pinproof]")
    user.script("job.py", "pass", settings='matrix = [{ pins = { lib = ["1.0", "2.0"] } }]')
    first = user.run("job.py", "--out", "reports/baseline").results[0]["id"]
    for options in (["--cell", first], ["--pin", "lib==1.0"]):
        assert re.search("Against reports/baseline .*: no changes", user("run", "job.py", *options).stdout)
    user.script("job.py", "pass", settings='matrix = [{ pins = { lib = "1.0" } }]')
    assert re.search("Against reports/baseline .*: 1 missing", user("run", "job.py").stdout)


def test_a_traceback_names_no_folder_of_an_earlier_run(user, cache):
    earlier = cache / "runs/0123abcd/1/env/lib/python3/site-packages/plugin.py"
    user.script("job.py", f"exec(compile('1 / 0', {str(earlier)!r}, 'exec'))")
    detail = user.run("job.py").only["checks"][0]["detail"]
    assert 'File "plugin.py"' in detail
