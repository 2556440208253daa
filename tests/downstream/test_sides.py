"""What is installed on each side: the last release or the checkout, and otherwise the same packages."""

import json

import pytest

from support.downstream import BREAKING, EMPTY, PASSES, RELEASED

FAST = "Provides-Extra: fast"


def sides(world, name):
    results = json.loads((world.user.folder / "reports/latest/results.json").read_text())["results"]
    return [result["packages"] for result in results if result["target"] == name]


@pytest.mark.slow
def test_a_cap_is_overridden_and_labelled_wherever_it_stands(world, index):
    # Without the override, a resolver would go back to the release of `between` that has no cap.
    index.publish("between", "1.0", requires=["lib"])
    index.publish("between", "2.0", requires=["lib<1.5"])
    world.project("capped", EMPTY, ["lib>=1,<2"])
    world.project("pinned", PASSES, ["lib==1.0"])
    world.project("behind", EMPTY, ["between"])
    world.project("listed", EMPTY, [], files={"requirements.txt": "lib<2"})
    world.project("free", PASSES, ["lib>=1"])
    ran = world.downstream("../capped", "../pinned", "../behind", "../listed", "../free")
    labels = {name: " ".join(each["overridden"]) for name, each in ran.projects.items()}
    assert labels == {
        "capped": "capped 1.0 requires lib<2,>=1, which excludes 2.0. That cap was overridden.",
        "pinned": "pinned 1.0 requires lib==1.0, which excludes 2.0. That cap was overridden.",
        "behind": "between 2.0 requires lib<1.5, which excludes 2.0. That cap was overridden.",
        "listed": "requirements.txt requires lib<2, which excludes 2.0. That cap was overridden.",
        "free": "",
    }
    assert [(each["line"], each["projects"]) for each in ran.json["causes"]] == [(4, ["capped", "behind", "listed"])]
    assert ran.verdicts["pinned"] == "safe"
    # The cell has a note on the override, which the answer does not repeat.
    assert "overrides what" in (world.user.folder / "reports/latest/results.json").read_text()
    assert "overrides what" not in str(ran.projects["behind"]["notes"])
    assert sides(world, "behind") == [{"behind": "1.0", "between": "2.0", "lib": each} for each in ("1.0", "2.0")]
    assert "pinned: safe (cap overridden)" in (world.user.folder / "reports/latest/comment.md").read_text().replace(
        "\\", ""
    )


@pytest.mark.slow
def test_a_cap_below_the_last_release_is_overridden_on_both_sides(world, index):
    index.publish("lib", "0.5", RELEASED)
    index.publish("between", "1.0", requires=["lib<1"])
    world.project("behind", EMPTY, ["between"])
    world.project("old", EMPTY, ["lib<1"])
    ran = world.downstream("../behind", "../old")
    for name, each in ran.projects.items():
        assert "requires lib<1, which excludes 1.0 and 2.0" in each["overridden"][0]
        assert [packages["lib"] for packages in sides(world, name)] == ["1.0", "2.0"]
        assert [remark["line"] for remark in each["regressions"]] == [4]


@pytest.mark.slow
def test_the_dependents_and_what_they_need_are_under_the_library_s_cooldown(world, index):
    world.user.write("uv.toml", 'exclude-newer-package = { app = "2024-07-01", helper = "2024-07-01" }')
    for version, date in (("1.0", "2024-06-01"), ("2.0", "2024-08-01")):
        index.publish("helper", version, date=date)
        world.sdist("app", PASSES, "lib", "helper", version=version, date=date)
    assert world.downstream("app").verdicts == {"app": "safe"}
    assert [(each["app"], each["helper"]) for each in sides(world, "app")] == [("1.0", "1.0")] * 2


@pytest.mark.slow
def test_an_overridden_cap_keeps_its_extra(world, index):
    index.publish("speed", "1.0")
    index.publish("lib", "1.1", RELEASED, requires=["speed; extra == 'fast'"], headers=FAST)
    world.checkout(RELEASED, more='[project.optional-dependencies]\nfast = ["speed"]')
    world.project("app", "import speed\n" + PASSES, [], more='[project.optional-dependencies]\ntest = ["lib[fast]<2"]')
    ran = world.downstream("../app")
    assert (ran.code, len(ran.projects["app"]["overridden"])) == (0, 1), ran.stdout


@pytest.mark.slow
def test_only_what_the_checkout_requires_moves(world, index):
    for name in ("dropped", "raised", "other"):
        index.publish(name, "1.0")
        index.publish(name, "2.0", date="2025-01-01")
    index.publish("lib", "1.1", RELEASED, requires=["dropped", "raised<2", "other<2"])
    index.publish("recent", "1.0", date="2025-01-01")
    world.checkout(RELEASED, requires=["raised>=2", "other"])
    world.project("app", PASSES, ["lib", "recent"])
    world.project("leaning", "import dropped\n" + PASSES)
    world.project("stuck", PASSES, ["lib", "raised<2"])
    ran = world.downstream("../app", "../leaning", "../stuck")
    assert ran.verdicts == {"app": "safe", "leaning": "regressed", "stuck": "regressed"}
    assert ran.projects["app"]["changes"] == [
        {"package": "dropped", "from": "2.0", "to": None},
        {"package": "raised", "from": "1.0", "to": "2.0"},
    ]
    assert "No module named 'dropped'" in ran.projects["leaning"]["regressions"][0]["signature"]
    assert ran.projects["stuck"]["regressions"][0]["outcome"] == "conflict"


@pytest.mark.slow
def test_a_dependent_that_takes_the_library_from_a_folder_or_from_git_gets_both_sides_all_the_same(world):
    world.lib.commit()
    world.project("near", EMPTY, more='[tool.uv.sources]\nlib = { path = "../work" }')
    world.project("far", EMPTY, [f"lib @ {world.lib.url}"])
    assert world.downstream("../near", "../far").verdicts == {"near": "regressed", "far": "regressed"}


@pytest.mark.slow
def test_a_project_that_does_not_require_the_library_is_labelled(world, index):
    index.publish("between", "1.0", requires=["lib"])
    world.project("stranger", "def test_it(): pass", [])
    world.project("behind", PASSES, ["between"])
    projects = world.downstream("../stranger", "../behind").projects
    labelled = [name for name, each in projects.items() if "does not require lib" in " ".join(each["notes"])]
    assert labelled == ["stranger"]


@pytest.mark.parametrize(
    ("version", "options", "base"),
    [
        ("3.0.dev1", [], "2.0"),
        ("1.2", [], "1.0"),
        ("0.1.dev1", [], "2.0"),
        ("3.0", ["--as-of", "2024-02-01"], "1.0"),
        ("3.0", ["--base", "Lib==1.1"], "1.1"),
    ],
)
def test_the_last_release_is_the_newest_that_is_not_above_the_checkout(world, index, version, options, base):
    index.publish("lib", "1.1", yanked=True)
    index.publish("lib", "2.0", date="2024-03-01")
    index.publish("lib", "2.1rc1", date="2024-04-01")
    world.checkout(BREAKING, version)
    (world.folder / "bare").mkdir()
    ran = world.downstream("../bare", *options)
    assert (ran.json["base"], bool(ran.json["notes"])) == (base, version in ("1.2", "0.1.dev1"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--with .", "Name some dependents"),
        ("../app", "--with ."),
        ("../absent --with .", "../absent"),
        ("../app --with . --base lib>=1", "--base names one release"),
        ("../app --with . --base lib==9", "lib has no release 9"),
        ("../app --with . --base other==1.0", "--base names other, and --with gives lib"),
        ("../app --with . --with ../app", "several packages"),
        ("../app --with ../app", "no release of app"),
        ("../app --with . --pin lib==1.0", "the package under test"),
        ("../app --with . --shard 3/2", "--shard"),
        ("../app --with . --fail-on colour", "--fail-on"),
    ],
)
def test_bad_input_is_refused(world, user, words, message):
    world.project("app", PASSES)
    ran = user("downstream", *words.split())
    assert (ran.code, message in ran.stderr) == (2, True), ran.stderr


def test_a_checkout_that_does_not_build_is_bad_input(world, user):
    world.project("app", PASSES)
    world.lib.write({"build.py": "raise ValueError('a slip')"})
    ran = user("downstream", "../app", "--with", ".")
    assert (ran.code, "a slip" in ran.stderr) == (2, True), ran.stderr
