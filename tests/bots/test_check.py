"""`pinproof check`, on small real releases from a loopback index, and its logic in memory."""

import json
import re
import shlex

import pytest

from support.index import build_wheel
from support.memory import InMemory
from support.user import find_python

BUG = "raise ValueError('the bug')"
EXITS = {"safe": 0, "regressed": 1, "inconclusive": 3}


@pytest.fixture
def check(user):
    """Each side is its lines, separated by spaces. Gives the JSON document."""

    def check(base, head, *options, target="job.py"):
        sides = {"base": base, "head": head}
        files = [f"--{side}={user.write(f'{side}.txt', chr(10).join(t.split()))}" for side, t in sides.items() if t]
        ran = user("check", target, "--json", *files, *options)
        assert ran.code == EXITS.get(ran.json.get("verdict"), 2), ran.stderr
        return ran.json

    user.write("job.py", "import lib")
    return check


def culprits(answer):
    assert answer["verdict"] == "regressed", answer
    return [(each["package"], each["good"], each["bad"]) for each in answer["culprits"]]


def moves(changes):
    return {each["package"]: each["to"] for each in changes}


def comment(user):
    return (user.folder / "reports/latest/comment.md").read_text()


@pytest.mark.slow
def test_it_isolates_a_known_issue_among_many_changes_and_names_the_safe_part(user, publish, check):
    publish("lib", "", "", BUG, BUG, "", {"yanked": True})
    for name in "abcd":
        publish(name, "", "")
    issue = '{ when = { lib = ">=3" }, check = "script", signature = "the bug", url = "https://example.org/1" }'
    user.script("job.py", "import a, b, c, d, lib", settings=f"known_issues = [{issue}]")
    answer = check("lib==1.0 a==1.0 b==1.0 c==1.0 d==1.0", "lib==4.0 a==2.0 b==2.0 c==2.0 d==2.0")
    assert culprits(answer) == [("lib", "2.0", "3.0")]
    assert moves(answer["safe_part"]) == dict.fromkeys("abcd", "2.0")
    assert answer["cure"] == {"package": "lib", "from": "4.0", "to": "5.0"}
    assert [each["url"] for each in answer["regressions"]] == ["https://example.org/1"]
    assert comment(user).startswith("### pinproof: regressed. Caused by lib 1.0 -\\> 4.0 (first bad: 3.0).")
    assert len(re.findall(r"\blib\b(?!\.<)", comment(user))) == 2, "only the headline and the line of source name it"
    for words in (
        "`job.py:6`: `ValueError: the bug",
        "example.org/1>)\n  - `import a, b, c, d, lib`",
        "Keep it at 1.0",
    ):
        assert words in comment(user)
    command = shlex.split(comment(user).partition("**Reproduce**\n\n- `")[2].partition("`")[0])
    again = user(*command[1:], "--json", "--out", "again").json
    assert ("--base" in command, again["regressions"]) == (False, answer["regressions"])
    results = json.loads((user.folder / "reports/latest/results.json").read_text())["results"]
    assert [(each["pins"]["lib"], each["outcome"]) for each in results] == [("1.0", "pass"), ("4.0", "fail")]
    assert user("report", "reports/latest", "--out", "again").code == 0


@pytest.mark.slow
def test_a_change_that_something_else_stands_in_for_is_not_called_safe(user, index, publish, check):
    publish("lib", "", "")
    name, wheel = build_wheel("lib", "9.0", {"lib.py": ""})
    (user.folder / name).write_bytes(wheel)
    assert check("lib==1.0", "lib==2.0", "--with", name)["verdict"] == "inconclusive"
    assert check("lib==1.0+cpu", "lib==1.0+cu121")["verdict"] == "inconclusive"
    assert check("lib==1.0", "lib==1.0+cu121")["verdict"] == "inconclusive"
    answer = check("lib==1.0+cpu", "lib==2.0+cpu")
    assert (answer["verdict"], "lib 2.0+cpu is run as 2.0" in answer["notes"][-1]) == ("safe", True)
    assert "would hide" in check("lib==1.0", "lib==2.0", "--pin", "lib==1.0")["error"]
    assert "so it needs a hash" in check("lib==1.0", f"lib@{index.url}/{name}")["error"]
    assert "head.txt, line 1: no release of lib" in check("lib==1.0", "lib==7.0")["error"]


def test_a_broken_index_is_no_conflict_and_replaces_the_last_comment(user, index, publish, check):
    publish("lib", "", "")
    publish("new", "")
    assert check(None, "lib==1.0")["verdict"] == "safe"
    index.misbehave("/simple/new", 403)
    assert check("lib==1.0", "lib==2.0 new==1.0")["verdict"] == "inconclusive"
    assert comment(user).startswith("### pinproof: inconclusive")


@pytest.mark.slow
def test_it_catches_a_release_that_can_no_longer_read_old_files(user, publish, check):
    """Each release reads its own files, so no single environment shows it."""
    store = "def save(path): path.write_text({0!r})\ndef load(path):\n    if path.read_text() not in {1}: " + BUG
    publish("lib", store.format("v1", ["v1"]), store.format("v2", ["v1", "v2"]), store.format("v2", ["v2"]))
    tests = """
        import lib, pinproof_cell
        @pinproof_cell.writes
        def test_save(files): lib.save(files / "agent")
        @pinproof_cell.reads(test_save)
        def test_load(files): lib.load(files / "agent")
    """
    user.write("test_saved.py", tests)
    answer = check("lib==1.0", "lib==3.0", target="test_saved.py")
    assert culprits(answer) == [("lib", "2.0", "3.0")]
    assert [(each["check"], each["old_files"]) for each in answer["regressions"]] == [
        ("test_saved.py::test_load", True)
    ]
    assert "reading what the old pins wrote" in comment(user)
    assert check("lib==1.0", "lib==2.0", target="test_saved.py")["verdict"] == "safe"


class TestInMemory(InMemory):
    def test_a_second_cause_is_blamed_too_and_a_partner_of_the_first_is_not(self, user, publish, check):
        publish("lib", "", BUG)
        publish("other", "", "raise KeyError('another')")
        needs_new_lib = "import lib\nassert lib.VERSION == '2.0'"
        publish("partner", {"requires": ["lib"]}, {"source": needs_new_lib, "requires": ["lib"]})
        publish("fine", "", "")
        user.write("job.py", "import partner, lib, other, fine")
        answer = check("lib==1.0 other==1.0 partner==1.0 fine==1.0", "lib==2.0 other==2.0 partner==2.0 fine==2.0")
        assert culprits(answer) == [("lib", "1.0", "2.0"), ("other", "1.0", "2.0")]
        assert moves(answer["safe_part"]) == {"fine": "2.0"}

    def test_a_conflict_is_blamed_on_its_own_pin_and_not_on_a_pair_that_moved_together(self, user, publish, check):
        user.write("job.py", "import a, b, lib")
        publish("a", {"requires": ["b==1.0"]}, {"requires": ["b==2.0"]})
        publish("b", "", "")
        publish("lib", {"requires": ["z<3"]})
        publish("z", "", "", "", "")
        answer = check("a==1.0 b==1.0 lib==1.0 z==1.0", "a==2.0 b==2.0 lib==1.0 z==4.0")
        assert (culprits(answer), answer["regressions"][0]["outcome"]) == ([("z", "2.0", "3.0")], "conflict")
        assert moves(answer["safe_part"]) == {"a": "2.0", "b": "2.0"}
        assert check(None, "lib==1.0 z==4.0")["verdict"] == "regressed"

    def test_a_failure_that_does_not_come_again_is_neither_blamed_nor_forgiven(self, publish, check):
        publish("lib", "", f"if RUN == 0: {BUG}")
        answer = check("lib==1.0", "lib==2.0")
        assert (answer["verdict"], answer["culprits"]) == ("inconclusive", [])

    def test_what_the_files_leave_open_is_held_equal_unless_its_own_line_changed(self, index, publish, check):
        publish("lib", *[{"source": "import dep", "requires": ["dep"]}] * 3)
        publish("dep", "", "", BUG)
        assert moves(check("lib==1.0", "lib==3.0")["changes"]) == {"lib": "3.0"}
        assert moves(check("lib==2.0", "lib==1.0")["changes"]) == {"lib": "1.0"}
        # An install would now choose dep 3.0, which came out long after lib 1.0.
        assert culprits(check("lib==1.0 dep<3", "lib==1.0 dep<4")) == [("dep", "2.0", "3.0")]
        assert culprits(check("lib==1.0 dep==2.0", "lib==1.0")) == [("dep", "2.0", "3.0")]

    def test_the_targets_own_pin_gives_way_to_a_range(self, user, publish, check):
        publish("dep", "", BUG)
        user.script("job.py", "import dep", "dep==1.0")
        for base, head in (("dep<2", "dep<3"), ("dep<2", "dep>=2"), ("dep==1.0", "dep")):
            answer = check(base, head)
            assert (culprits(answer), answer["regressions"][0]["outcome"]) == ([("dep", "1.0", "2.0")], "fail")

    def test_a_release_that_fails_in_another_way_leaves_a_range_and_is_not_blamed(self, publish, check):
        publish("lib", "", "raise KeyError('unrelated')", BUG)
        answer = check("lib==1.0", "lib==3.0")
        assert culprits(answer) == [("lib", "1.0", "3.0")]
        assert "Releases within lib 1.0 -> 3.0 could not be judged." in answer["notes"]

    def test_a_change_that_was_not_tried_hides_no_culprit_and_no_cure_keeps_a_yanked_one(self, publish, check):
        publish("lib", {"source": "import dep", "requires": ["dep"]}, {"requires": ["dep"]})
        publish("dep", "", {"source": BUG, "yanked": True})
        publish("big", "")
        answer = check("lib==1.0 dep==1.0 big==1.0+cpu", "lib==1.0 dep==2.0 big==1.0+cu121")
        assert culprits(answer) == [("dep", "1.0", "2.0")]
        answer = check("lib==1.0 dep==1.0", "lib==1.0 dep==2.0")
        assert (culprits(answer), answer["cure"]) == ([("dep", "1.0", "2.0")], None)

    def test_old_failures_are_listed_and_a_check_that_is_skipped_now_is_no_pass(self, user, publish, check):
        publish("lib", "", "", "")
        tests = """
            import lib
            def test_fine(): pass
            def test_old(): raise KeyError("always")
            def test_feature():
                if lib.VERSION == "3.0": raise NotImplementedError("gone")
        """
        user.write("test_it.py", tests)
        answer = check("lib==1.0", "lib==2.0", target="test_it.py")
        assert (answer["verdict"], [each["check"] for each in answer["preexisting"]]) == (
            "safe",
            ["test_it.py::test_old"],
        )
        answer = check("lib==1.0", "lib==3.0", target="test_it.py")
        assert (answer["verdict"], answer["doubts"][0]["check"]) == ("inconclusive", "test_it.py::test_feature")
        assert check(None, "lib==1.0", target="test_it.py")["verdict"] == "regressed"

    def test_every_device_of_the_matrix_is_run_and_a_removed_pin_can_be_the_culprit(self, user, publish, check):
        publish("lib", "")
        publish("other", "")
        user.script("job.py", "import lib", settings='matrix = [{ device = "cpu" }, { device = "simulated" }]')
        assert culprits(check("lib==1.0 other==1.0", "other==1.0")) == [("lib", "1.0", None)]
        assert "CUDA was simulated for job" in comment(user)

    def test_constraints_extras_and_the_targets_own_pins_hide_no_change(self, user, publish, check):
        publish("lib", {"requires": ["dep; extra == 'more'"]})
        publish("dep", "", BUG)
        publish("unused", "", "")
        user.script("job.py", "import dep", settings='matrix = [{ pins = { lib = "1.0" } }]')
        user.write("old.txt", "dep==1.0\nunused==1.0")
        user.write("new.txt", "dep>1\nunused==2.0")
        answer = check("lib[more]==1.0 -cold.txt", "lib[more]==1.0 -cnew.txt")
        assert culprits(answer) == [("dep", "1.0", "2.0")]
        assert "Installed for no target: unused." in comment(user)
        user.script("job.py", "import dep", "dep==1.0", settings='matrix = [{ pins = { dep = "1.0" } }]')
        assert culprits(check("dep==1.0", "dep==2.0")) == [("dep", "1.0", "2.0")]


@pytest.mark.slow
def test_an_extra_that_the_tests_list_asks_for_is_on_both_sides(user, publish, check):
    publish("client", "")
    publish("lib", *[{"requires": ["client; extra == 'all'"]}] * 2)
    user.write("requirements.txt", "lib==2.0")
    user.write("requirements-dev.txt", "-r requirements.txt\nlib[all]")
    user.write("test_it.py", "import lib, client\ndef test_it(): pass")
    answer = check("lib==1.0", "lib==2.0", target="test_it.py")
    assert (answer["verdict"], answer["preexisting"], moves(answer["changes"])) == ("safe", [], {"lib": "2.0"})


@pytest.mark.slow
def test_an_update_that_prints_something_else_is_safe_on_a_python_that_cannot_be_watched(user, publish, check):
    find_python("3.7")
    publish("lib", "print('old')", "print('new')")
    assert check("lib==1.0", "lib==2.0", "--python", "3.7")["verdict"] == "safe"
