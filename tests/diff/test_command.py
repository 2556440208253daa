"""`pinproof diff` and `bisect --follow`, on real processes."""

import pytest

STATES = ("--base", "dep==1.0", "--head", "dep==2.0")
STEADY = "def step(n): return n"
CHANGED = """
import warnings
def step(n):
    warnings.warn("step is going away", DeprecationWarning)
    return n + (n >= 3)
"""


def brief(outcome):
    return [(each["kind"], each["file"], each["line"]) for each in outcome.json["differences"]]


@pytest.mark.slow
def test_a_script_with_the_culprit_among_two_pins(user, publish):
    publish("dep", STEADY, CHANGED)
    publish("other", "", "")
    user.write("helper.py", "import dep\n\ndef play(n, token):\n    return [dep.step(n), token][::-1]\n")
    code = "import os, helper\nprint('<b>', [helper.play(n, os.environ['MY_TOKEN']) for n in range(5)])"
    user.script("train.py", code, "dep", "other")
    states = ("--base", "dep==1.0 other==1.0", "--head", "dep==2.0 other==2.0")
    outcome = user("diff", "train.py", *states, "--env", "MY_TOKEN=very-secret-text", "--json")
    value, _, warning = outcome.json["differences"]
    assert outcome.code == 1
    assert brief(outcome) == [("value", "helper.py", 4), ("output", None, None), ("warning", "helper.py", 4)]
    assert (value["base"], value["head"], value["visit"], value["called"]) == ("int 3", "int 4", 4, "dep.step")
    assert warning["head"] == "DeprecationWarning: step is going away"
    assert outcome.json["culprits"] == [{"package": "dep", "good": "1.0", "bad": "2.0"}]
    page = (user.folder / "reports/latest/report.html").read_text()
    assert "return [dep.step(n), token][::-1]" in page
    assert "<polyline" in page
    assert "&lt;b&gt;" in page
    assert "] watched " in outcome.stderr
    assert "] pass " not in outcome.stderr
    assert "very-secret" not in page + outcome.stdout + outcome.stderr
    assert not user.run("train.py", "--pin", "dep==1.0", "--env", "MY_TOKEN=very-secret-text").only["cached"]


@pytest.mark.slow
def test_a_noisy_unseeded_script_with_child_processes_raises_no_alarm(user, publish):
    publish("dep", STEADY, STEADY)
    code = """
        import inspect, marshal, os, random, subprocess, sys, tempfile, time, dep
        def double(n): return dep.step(n) * 2
        assert inspect.getsource(double) == "def double(n): return dep.step(n) * 2\\n"
        child = "import dep, marshal, sys; print(type(lambda: 0)(marshal.load(sys.stdin.buffer), globals())(4))"
        subprocess.run([sys.executable, "-c", child], input=marshal.dumps(double.__code__), check=True)
        if not (pid := os.fork()):
            os._exit(double(0))
        assert os.waitpid(pid, 0)[1] == 0
        print(random.random(), double(2), double(3), tempfile.mkdtemp(), dep, object(), sep="\\n")
        print("at", time.time_ns())
    """
    user.script("train.py", code, "dep")
    outcome = user("diff", "train.py", *STATES, "--json")
    noisy = [each["expression"] for each in outcome.json["noisy"]]
    assert (outcome.code, brief(outcome)) == (0, [])
    assert {"time.time_ns()", "at #"} <= set(noisy)
    assert "random.random()" not in noisy


@pytest.mark.slow
def test_a_progress_bar_that_is_redrawn_more_often_raises_no_alarm(user, publish):
    publish("dep", "print('\\r100%')", "print('\\r50%\\r100%')")
    user.script("train.py", "import dep", "dep")
    outcome = user("diff", "train.py", *STATES, "--json")
    assert (outcome.code, brief(outcome)) == (0, [])


@pytest.mark.slow
def test_a_release_that_renamed_an_extra_is_the_culprit_and_not_the_package_that_it_dropped(user, publish):
    publish("speed", "")
    publish("dep", *({"requires": [f"speed; extra == '{name}'"]} for name in ("fast", "turbo")))
    user.write("job.py", "import importlib.util\nprint(bool(importlib.util.find_spec('speed')))")
    files = [user.write(f"{version}.txt", f"dep[fast]=={version}") for version in ("1.0", "2.0")]
    outcome = user("diff", "job.py", "--base", files[0], "--head", files[1], "--json")
    assert outcome.json["culprits"] == [{"package": "dep", "good": "1.0", "bad": "2.0"}]


@pytest.mark.slow
def test_two_differences_each_get_their_own_culprit(user, publish):
    for name in ("dep", "other"):
        publish(name, "VALUE = 1", "VALUE = 2")
    user.write("pyproject.toml", "[tool.pinproof]\ndependencies = ['dep', 'other']")
    user.write("test_a.py", "import dep, other\ndef test_a(): dep.VALUE\ndef test_b(): other.VALUE")
    states = ("--base", "dep==1.0 other==1.0", "--head", "dep==2.0 other==2.0")
    found = user("diff", "test_a.py", *states, "--json").json["differences"]
    assert [[pin["package"] for pin in each["culprits"]] for each in found] == [["dep"], ["other"]]


@pytest.mark.slow
def test_a_suite_names_the_test_and_the_line_inside_an_assertion(user, publish):
    publish("dep", STEADY, CHANGED)
    user.write("pyproject.toml", "[tool.pinproof]\ndependencies = ['dep']")
    code = """
        import dep, pytest

        def test_same():
            with pytest.raises(AssertionError, match="assert 2 == 3"):
                assert abs(-2) == 3

        @pytest.mark.parametrize("n", [3, 4])
        def test_moved(n):
            assert dep.step(n) > 0

        def test_prints():
            print("got", dep.step(5))
    """
    user.write("tests/test_a.py", code)
    outcome = user("diff", "tests", *STATES, "--json")
    moved, other, printed, warning = outcome.json["differences"]
    assert (moved["check"], moved["line"], moved["other_checks"]) == ("test_a.py::test_moved[3]", 9, 1)
    assert (other["file"], other["line"], printed["head"]) == ("tests/test_a.py", 12, "got 6")
    assert (warning["check"], warning["line"]) == ("test_a.py::test_moved[3]", 9)


@pytest.mark.slow
def test_a_check_that_fails_on_the_head_is_a_difference(user, publish):
    publish("dep", "", "import os; os._exit(3)")
    user.script("train.py", "import dep", "dep")
    outcome = user("diff", "train.py", *STATES, "--json")
    assert (outcome.code, [each["base"] for each in outcome.json["differences"]]) == (1, ["pass"])


@pytest.mark.slow
def test_memory_is_put_down_to_its_line_and_bisected_to_its_release(user, publish):
    light, heavy = "def load(): return 1", "def load(): return len(b'x' * 70_000_000) and 1"
    # The second release takes more memory too, but only while it is imported.
    publish("dep", light, f"{light}\nTABLE = b'x' * 25_000_000", heavy, heavy)
    user.script("train.py", "import dep\ndep.load()", "dep")
    outcome = user("bisect", "train.py", "--good", "dep==1.0", "--bad", "dep==4.0", "--follow", "memory", "--json")
    assert (outcome.code, outcome.json["culprits"]) == (0, [{"package": "dep", "good": "2.0", "bad": "3.0"}])
    assert brief(outcome) == [("memory", "train.py", 6)]


@pytest.mark.slow
def test_follow_prefers_a_recorded_value_and_offers_the_release_that_cures(user, publish):
    """Release 2.0 changes another value. 3.0 and 4.0 change one recorded number, which a trace does not sample."""
    releases = [(0, 1.0), (1, 1.0), (1, 1.5), (1, 1.5), (1, 1.0)]
    publish("dep", *(f"OTHER = {other}\ndef table(): return [1.0, {one}] + [1.0] * 40_000" for other, one in releases))
    user.write("pyproject.toml", "[tool.pinproof]\ndependencies = ['dep']")
    code = """
        import dep, pinproof_cell

        def test_a():
            abs(dep.OTHER)
            pinproof_cell.record("table", dep.table())
    """
    user.write("test_a.py", code)
    answer = user("bisect", "test_a.py", "--good", "dep==1.0", "--bad", "dep==4.0", "--follow", "value", "--json").json
    (recorded,) = answer["differences"]
    assert answer["culprits"] == [{"package": "dep", "good": "2.0", "bad": "3.0"}]
    assert (recorded["line"], recorded["base"], recorded["head"]) == (5, "1", "1.5")
    ways = [(way["kind"], way["pins"]) for way in answer["ways_out"]]
    assert ways == [("rollback", {"dep": "2.0"}), ("upgrade", {"dep": "5.0"})]
    assert "dep==2.0" in (user.folder / answer["locks"]["good"]).read_text()
    assert "dep==5.0" in (user.folder / answer["ways_out"][1]["lock"]).read_text()


@pytest.mark.slow
def test_of_many_tied_pins_only_the_called_library_is_the_culprit(user, index):
    for version, code, date in (("1.0", STEADY, "2024-01-01"), ("2.0", CHANGED, "2024-02-01")):
        for helper in "abc":
            index.publish(helper, version, date=date)
        index.publish("dep", version, code, date=date, requires=[f"{helper}=={version}" for helper in "abc"])
    user.script("train.py", "import dep\ndep.step(3)", "dep")
    answer = user("diff", "train.py", *STATES, "--json").json
    assert [each["package"] for each in answer["culprits"]] == ["dep"]
    assert [each["package"] for each in answer["differences"][0]["tied"]] == ["a", "b", "c"]


@pytest.mark.slow
def test_a_slow_test_in_a_longer_suite_is_named_with_its_line(user, publish):
    spin = "from time import process_time as now\ndef spin(s):\n    end = now() + s\n    while now() < end: pass\n"
    publish("dep", f"{spin}def load(): spin(0.02)", f"{spin}def load(): spin(0.17)")
    user.write("pyproject.toml", "[tool.pinproof]\ndependencies = ['dep']")
    user.write("tests/test_a.py", "import dep\ndef test_long():\n    dep.spin(0.9)\ndef test_load():\n    dep.load()\n")
    (slow,) = user("diff", "tests", *STATES, "--json").json["differences"]
    assert (slow["kind"], slow["check"], slow["line"]) == ("time", "test_a.py::test_load", 5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "doubt"),
    [
        ("import os\nx = os.urandom(9)\nx.hex().upper()", "nearly every value differs"),
        ("raise SystemExit(1)", "no check passes on the base"),
        ("import builtins\nassert 'lambda' in repr(getattr(builtins, '__pinproof__', 'lambda'))", "went uncompared"),
    ],
)
def test_what_cannot_be_compared_is_no_all_clear(user, publish, code, doubt):
    publish("dep", "", "")
    user.script("train.py", code, "dep")
    outcome = user("diff", "train.py", *STATES)
    assert outcome.code == 3
    assert doubt in outcome.stdout.splitlines()[-1]


@pytest.mark.parametrize("tolerance", ["-1", "nan", "1"])
def test_a_tolerance_is_a_fraction(user, tolerance):
    outcome = user("diff", "train.py", *STATES, f"--tolerance={tolerance}")
    assert (outcome.code, "Give a fraction" in outcome.stderr) == (2, True)
