"""Dependents that have to be fetched, and the list in [tool.pinproof]."""

import pytest

from support.downstream import BREAKING, EMPTY, PASSES
from support.git import GitServer

EXTRAS = '[project.optional-dependencies]\ntest = ["helper"]\nfast = ["speed"]'


@pytest.mark.slow
def test_a_requirement_runs_the_tests_of_its_newest_sdist_with_their_dependencies(world, index, user):
    index.publish("helper", "1.0")
    index.publish("speed", "1.0")
    world.sdist("my-app", PASSES, version="1.0")
    world.sdist("my-app", "import helper, speed\n" + EMPTY, version="1.1", more=EXTRAS)
    world.sdist("my-app", PASSES, version="1.2", yanked=True)
    world.sdist("my-app", PASSES, version="1.3rc1")
    world.sdist("my-app", PASSES, version="2.0")
    world.checkout(BREAKING, more='[tool.pinproof]\ndownstream = ["My_App[fast]<2"]')
    index.credentials = "me:sesame-seeds"
    ran = world.downstream("--index-url", index.url.replace("://", "://me:sesame-seeds@"))
    project = ran.projects["my-app"]
    assert (project["version"], [each["check"] for each in project["regressions"]]) == (
        "1.1",
        ["tests/test_it.py::test_empty"],
    ), ran.stdout
    assert "sesame" not in ran.stdout + (user.folder / "reports/latest/report.html").read_text()


@pytest.mark.parametrize("is_html", [False, True])
def test_what_cannot_be_fetched_is_inconclusive(world, index, is_html):
    index.html = is_html
    index.publish("wheeled", "1.0")
    world.sdist("untested", None)
    world.sdist("old", PASSES)
    index.misbehave(world.sdist("gone", PASSES).name, 404)
    index.misbehave(world.sdist("swapped", PASSES).name, "login")
    world.sdist("garbled", PASSES).data = b"no archive"
    reasons = {
        "wheeled": "it has no source distribution",
        "untested": "it has no tests in its source distribution",
        "old>1": "no release matches old>1",
        "gone": "answered 404",
        "swapped": "does not have the hash",
        "garbled": "neither a wheel nor an archive",
        "mario_memap": "Did you mean 'mario_memmap'?",
        f"{world.project('app', PASSES).url}@absent": "no branch, tag or commit 'absent'",
    }
    ran = world.downstream(*reasons)
    assert ran.code == 3
    for project, reason in zip(ran.json["downstream"], reasons.values(), strict=True):
        assert (project["verdict"], reason in project["reason"]) == ("inconclusive", True), project


@pytest.mark.slow
def test_a_git_url_runs_its_revision_and_takes_nothing_from_the_project_around_the_cache(world, user, own_cache):
    app = world.project("app", EMPTY)
    commit = app.commit(tag="v1")
    app.commit(files={"tests/test_it.py": PASSES})
    (own_cache.parent / "pyproject.toml").write_text('[project]\n[tool.pytest.ini_options]\naddopts = "-k total"')
    server = GitServer(world.folder)
    server.credentials = "me:sesame-seeds"
    try:
        ran = world.downstream(server.url(app, server.credentials).removeprefix("git+") + "@v1")
    finally:
        server.close()
    assert (ran.verdicts, ran.projects["app"]["version"]) == ({"app": "regressed"}, commit[:12]), ran.stdout
    assert "sesame" not in ran.stdout + (user.folder / "reports/latest/results.json").read_text()


def test_a_published_wheel_is_compared_with_the_release_before_it(world, index, user):
    file = index.publish("lib", "1.1", BREAKING)
    (world.folder / file.name).write_bytes(file.data)
    (world.folder / "bare").mkdir()
    assert user("downstream", "../bare", "--with", f"../{file.name}", "--json").json["base"] == "1.0"
