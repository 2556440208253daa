"""`pinproof bisect --repo`, on repositories that the tests make and releases on a loopback index."""

import pytest

BUG = "raise ValueError('the bug')"
NO_BUILD = {"build.py": "raise SystemExit('no compiler')"}


@pytest.fixture
def lib(new_repository, publish, user):
    """Release 1.0 works and has its tag. Release 2.0 has the bug, and each test writes the history up to it."""
    publish("lib", "", BUG)
    user.write("job.py", "import lib")
    repository = new_repository()
    repository.commit("", tag="v1.0")
    return repository


@pytest.fixture
def bisect(user, lib):
    def bisect(*options, good="lib==1.0", bad="lib==2.0", repo=lib.folder):
        return user("bisect", "job.py", "--good", good, "--bad", bad, "--repo", repo, *options)

    return bisect


def named(ran):
    assert ran.code == 0, ran.stdout + ran.stderr
    (culprit,) = ran.json["culprits"]
    return culprit["commit"]


def unnamed(ran):
    """The reason why there is no commit. The release is named all the same."""
    assert (ran.code, ran.json["culprits"]) == (3, [{"package": "lib", "good": "1.0", "bad": "2.0", "commit": None}])
    return ran.json["reason"]


def state_of(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.mark.slow
def test_it_builds_each_commit_once_leaves_the_checkout_alone_and_ends_with_the_commit(user, lib, bisect, tmp_path):
    count = f"import os; os.system('git rev-parse HEAD >> {tmp_path}/builds')"
    lib.commit(subject="Fix the bug", files={"build.py": count})
    culprit = lib.commit(BUG, subject="Tidy <b>up</b> \x1b[2J", files={"docs/é x.md": ""})
    lib.commit(tag="v2.0")
    lib.write({"lib/__init__.py": "unsaved work", "untracked": ""})
    before = state_of(lib.folder)

    ran = bisect()
    assert ran.code == 0, ran.stdout + ran.stderr
    assert ran.stdout.endswith(
        f'lib 2.0 (from 1.0) broke it. The commit that broke it is {culprit[:12]}, "Tidy <b>up</b> \\x1b[2J", '
        "which changed docs/é x.md, lib/__init__.py.\n"
    )
    page = (user.folder / "reports/latest/report.html").read_text()
    assert (culprit in page, "<b>up" in page) == (True, False)

    again = bisect("--json")
    assert (named(again), again.json["repo"]["files"]) == (culprit, ["docs/é x.md", "lib/__init__.py"])
    assert user("check", "job.py", "--head", again.json["repo"]["locks"]["bad"]).code == 1
    builds = (tmp_path / "builds").read_text().split()
    assert len(builds) == len(set(builds)) == 3
    assert state_of(lib.folder) == before


@pytest.mark.slow
def test_it_goes_into_a_merged_branch_from_a_tag_that_is_no_ancestor(lib, bisect, git_server, user, cache):
    lib.git("checkout", "-q", "-b", "stable")
    lib.git("tag", "--force", "v1.0", lib.commit(files={"backport": ""}))
    lib.git("checkout", "-q", "-b", "feature", "main")
    culprit = lib.commit(BUG)
    lib.commit(files={"more": ""})
    lib.git("checkout", "-q", "main")
    lib.commit(files={"other": ""})
    lib.git("merge", "--no-edit", "feature")
    lib.git("tag", "lib-2.0.0")
    git_server.credentials = "me:hunter2two"
    ran = bisect("--json", repo=git_server.url(lib, git_server.credentials).removeprefix("git+"))
    assert named(ran) == culprit
    assert ran.json["repo"]["notes"][0].startswith("Neither end descends from the other")
    written = (path.read_bytes() for top in (cache, user.folder) for path in top.rglob("*") if path.is_file())
    assert b"hunter" not in b"".join(written) + (ran.stdout + ran.stderr).encode()


@pytest.mark.slow
def test_a_merge_of_two_branches_that_each_work_is_the_answer(lib, bisect):
    lib.commit(f"import glob\nif len(glob.glob(__path__[0] + '/part_*')) > 1: {BUG}")
    lib.git("checkout", "-q", "-b", "feature")
    lib.commit(files={"lib/part_a.py": ""})
    lib.git("checkout", "-q", "main")
    lib.commit(files={"lib/part_b.py": ""})
    lib.git("merge", "--no-edit", "feature")
    lib.git("tag", "2.0")
    ran = bisect("--json")
    assert (named(ran), ran.json["repo"]["files"]) == (lib.git("rev-parse", "HEAD"), ["lib/part_a.py"])


@pytest.mark.slow
def test_a_fix_that_only_the_earlier_release_has(lib, bisect):
    lib.commit(BUG, tag="v2.0")
    fix = lib.commit("")
    lib.git("tag", "--force", "v1.0")
    ran = bisect("--json")
    assert (named(ran), ran.json["direction"], ran.json["repo"]["direction"]) == (fix, "broke", "fixed")


@pytest.mark.slow
def test_commits_that_do_not_build_or_fail_another_way_are_stepped_over(lib, bisect):
    lib.commit(files=NO_BUILD)
    lib.commit("raise KeyError('something else')", files={"build.py": None})
    lib.commit("")
    culprit = lib.commit(BUG, tag="v2.0")
    ran = bisect("--json")
    assert named(ran) == culprit
    assert any("a different failure: KeyError" in (probe["reason"] or "") for probe in ran.json["repo"]["probes"])


@pytest.mark.slow
def test_a_commit_whose_parent_cannot_be_tested_is_not_blamed(lib, bisect):
    hidden = [lib.commit(files=NO_BUILD), lib.commit(BUG, files={"build.py": None}, tag="v2.0")]
    ran = bisect("--json")
    assert unnamed(ran).startswith("Untestable commits hide")
    assert ran.json["repo"]["range"] == hidden
    assert "no compiler" in ran.json["repo"]["probes"][-1]["reason"]


@pytest.mark.slow
def test_a_tag_that_does_not_build_is_not_blamed(lib, bisect):
    tag = lib.commit(BUG, files=NO_BUILD, tag="v2.0")
    ran = bisect("--json")
    assert (unnamed(ran).startswith("Untestable commits hide"), ran.json["repo"]["range"]) == (True, [tag])


@pytest.mark.slow
def test_a_release_that_differs_from_its_tag_gets_no_commit(lib, bisect):
    assert "has no tag for lib 2.0" in unnamed(bisect("--json"))
    lib.commit(tag="v2.0")
    assert "lib 2.0 is good when it is built from the repository" in unnamed(bisect("--json"))


@pytest.mark.slow
def test_a_repository_of_another_package_gets_no_commit(bisect, new_repository):
    other = new_repository("other")
    other.commit(tag="v1.0")
    other.commit(tag="v2.0")
    assert "holds the package other, and not lib" in unnamed(bisect("--json", repo=other.folder))


@pytest.mark.slow
def test_every_commit_has_the_same_companions_whatever_metadata_says(user, index, publish, lib, bisect):
    publish("dep", "", "", "")
    index.publish("app", "1.0", requires=["lib>=1,<3", "dep"])
    user.write("job.py", "import app, dep\nassert dep.VERSION == '1.0'\nimport lib")
    lib.describe(version="0.0.dev1", requires=["dep>=3"])
    lib.commit()
    culprit = lib.commit(BUG)
    lib.describe(version="2.0")
    lib.commit(tag="v2.0")
    ran = bisect("--json", "--with", "app", "--as-of", "2024-01-20")
    assert named(ran) == culprit
    assert [probe["forced"] for probe in ran.json["repo"]["probes"]] == [False, False, True, True]


@pytest.mark.slow
def test_a_flaky_failure_is_repeated_on_commits_too(user, lib, bisect, tmp_path):
    """The bug shows in every second run of each version, and not in the first."""
    code = f"""
        import hashlib, importlib.util, pathlib
        source = pathlib.Path(importlib.util.find_spec("lib").origin).read_bytes()
        with open({str(tmp_path)!r} + "/" + hashlib.md5(source).hexdigest(), "ab") as runs:
            runs.write(b"x")
            if runs.tell() % 2 == 0:
                import lib
    """
    user.write("job.py", code)
    culprit = lib.commit(BUG)
    lib.commit(f"{BUG}  # Later.", tag="v2.0")
    assert named(bisect("--json", "--jobs", "1")) == culprit


@pytest.mark.slow
def test_it_follows_a_value_in_a_folder_of_a_larger_repository(user, publish, new_repository, bisect):
    publish("part", "def step(): return 1", "def step(): return 2")
    user.write("job.py", "import part\nvalue = part.step()")
    part = new_repository("part", subdirectory="python/part")
    part.commit("def step(): return 1", tag="part/v1.0")
    culprit = part.commit("def step(): return 2")
    part.commit(tag="part/v2.0")
    ran = bisect("--json", "--follow", "value", good="part==1.0", bad="part==2.0", repo=part.folder / "python/part")
    assert (named(ran), ran.json["repo"]["files"]) == (culprit, ["python/part/part/__init__.py"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "options"), [(BUG, []), ("def step(): return 2", ["--follow", "value"])], ids=["failure", "value"]
)
def test_unreleased_commits_that_the_dependents_cap_excludes(user, lib, bisect, change, options):
    user.write("pyproject.toml", '[project]\nname = "dependent"\nversion = "1"\ndependencies = ["lib<2"]')
    user.write("job.py", "import lib\nvalue = getattr(lib, 'step', int)()")
    lib.git("checkout", "-q", "--detach")
    lib.describe(version="3.0.dev0")
    lib.commit()
    culprit = lib.commit(change)
    head = f"{lib.url}@{lib.commit()}"
    ran = bisect("--json", *options, bad=f"lib @ {lib.url}")
    assert ran.json["culprits"] == [{"package": "lib", "good": "1.0", "bad": head, "commit": culprit}]
    assert ran.json["notes"][0].startswith("Metadata forbids the bad end")


@pytest.mark.slow
def test_an_unreleased_fix_that_still_has_the_version_of_the_release(lib, bisect):
    lib.describe(version="2.0")
    lib.commit(BUG, tag="v2.0")
    fix = lib.commit("")
    ran = bisect("--json", good=f"lib @ {lib.url}")
    assert (named(ran), ran.json["direction"], ran.json["repo"]["direction"]) == (fix, "fixed", "fixed")


def test_a_mistaken_repository_is_refused_before_anything_runs(user, lib, bisect):
    for options, message in (
        ({"repo": "absent"}, "This is neither"),
        ({"repo": user.folder}, "not a git repository"),
        ({"repo": f"{lib.url}@main"}, "takes no revision"),
        ({"bad": f"lib @ {lib.url}@mian"}, "Did you mean 'main'?"),
        ({"bad": f"lib==2.0 lib @ {lib.url}"}, "and not both"),
    ):
        ran = bisect("--json", **options)
        assert (ran.code, message in ran.json["error"]) == (2, True), ran.json
    assert not (user.folder / "reports").exists()


@pytest.mark.slow
def test_a_partial_clone_serves_while_its_missing_files_cannot_be_the_cause(lib, bisect):
    def lose(revision):
        name = lib.git("rev-parse", revision)
        (lib.folder / ".git/objects" / name[:2] / name[2:]).unlink()

    lib.commit(files={"docs/film.gif": "frames"})
    culprit = lib.commit(BUG, files={"docs/new.gif": "more frames"})
    lib.commit(f"{BUG}  # Later.", tag="v2.0")
    lose("HEAD:docs/film.gif")
    ran = bisect("--json")
    assert named(ran) == culprit
    assert "1 of the files, such as docs/film.gif" in ran.json["repo"]["notes"][0]
    lose("HEAD:docs/new.gif")
    assert "changed a missing file" in unnamed(bisect("--json"))
    lose("HEAD:lib/__init__.py")
    assert "the ends do not behave as the releases do" in unnamed(bisect("--json"))
